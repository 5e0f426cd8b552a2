import random

from triggers.polling.store import Store


def test_the_store_agrees_with_a_dictionary_before_and_after_writing(transactional_db, monkeypatch):
    monkeypatch.setattr("triggers.polling.store._AT_ONCE", 3)
    chance, store, model = random.Random(7), Store(1), {}
    stems = ["", "a", "A", "a\0", "é", "\ud83d", "%", "é" * 499 + "xé"]  # the last is cut within a character
    keys = [stem + tail for stem in stems for tail in ("", "/1", "/2", "/3")]
    (neighbour := Store(2)).put("a", "not ours", alt="a")
    neighbour.write()
    for step in range(60):
        key, alt, prefix = chance.choice(keys), chance.choice(keys), chance.choice(stems)
        if chance.random() < 0.3:
            store.delete(key)
            model.pop(key, None)
        else:
            store.put(key, step, alt=alt)
            model[key] = (step, alt)
        if chance.random() < 0.3:
            store.write()
        assert {key: (entry.value, entry.alt) for key, entry in store.get_many(keys).items()} == model
        assert sorted(each.key for each in store.scan(prefix)) == sorted(
            k for k in model if k.startswith(prefix)
        )
        assert sorted(each.key for each in store.with_alt(alt)) == sorted(
            k for k in model if model[k][1] == alt
        )
