def test_the_first_look_primes_and_each_later_item_fires_once(shelf, fluxo):
    shelf.apply()
    shelf.look("a", "b", "c")
    shelf.look("d", "e", "f")
    assert shelf.look()["status"] == "succeeded"
    assert fluxo.verdicts() == ["primed"] * 3 + ["started"] * 3
    assert shelf.started() == shelf.loaded == ["d", "e", "f"]
