-- Makes what others write with plain SQL fire rules. A contact or a membership adds a happening, and a
-- happening adds a pending event. Fluxo does both itself, and sets fluxo.own_write to say so.

ALTER TABLE contacts_contact
    ALTER COLUMN attributes SET DEFAULT '{}',
    ADD CONSTRAINT contact_attributes_are_a_map CHECK (jsonb_typeof(attributes) = 'object');
ALTER TABLE contacts_membership ADD FOREIGN KEY (contact_id) REFERENCES contacts_contact ON DELETE CASCADE;
ALTER TABLE contacts_happening ADD FOREIGN KEY (contact_id) REFERENCES contacts_contact ON DELETE CASCADE;

CREATE FUNCTION fluxo_note(contact bigint, kind text, item jsonb) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    INSERT INTO contacts_happening (contact_id, kind, item, in_batch)
    SELECT id, kind, item::text, coalesce(current_setting('fluxo.batch', true) = 'on', false)
    FROM contacts_contact WHERE id = contact  -- none when the contact itself is being deleted
$$;

CREATE FUNCTION fluxo_contact_written() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    changes jsonb;
BEGIN
    SELECT jsonb_object_agg(key, jsonb_build_object('old', was.value, 'new', becomes.value)) INTO changes
    FROM jsonb_each(OLD.attributes) was FULL JOIN jsonb_each(NEW.attributes) becomes USING (key)
    WHERE coalesce(was.value, 'null') <> coalesce(becomes.value, 'null');
    IF changes IS NOT NULL THEN
        PERFORM fluxo_note(NEW.id, 'attribute_change', jsonb_build_object('changes', changes));
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION fluxo_membership_written() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF (OLD.contact_id, OLD.audience) IS NOT DISTINCT FROM (NEW.contact_id, NEW.audience) THEN
        RETURN NULL;
    END IF;
    IF TG_OP <> 'INSERT' THEN
        PERFORM fluxo_note(
            OLD.contact_id, 'audience_membership', jsonb_build_object('audience', OLD.audience, 'change', 'removed'));
    END IF;
    IF TG_OP <> 'DELETE' THEN
        PERFORM fluxo_note(
            NEW.contact_id, 'audience_membership', jsonb_build_object('audience', NEW.audience, 'change', 'added'));
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION fluxo_happening_written() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    contact contacts_contact;
    audiences jsonb;
    queue text := CASE
        WHEN NEW.in_batch THEN 'attribute_change'
        WHEN NEW.kind = 'attribute_change' THEN 'attribute_change_realtime'
        WHEN NEW.kind IN ('audience_membership', 'form_submitted', 'campaign_click') THEN NEW.kind || '_trigger'
        ELSE 'friend_track_event_trigger'  -- an unknown kind too, which its worker sets aside
    END;
BEGIN
    -- The lock keeps one contact's pending events in order.
    SELECT * INTO contact FROM contacts_contact WHERE id = NEW.contact_id FOR NO KEY UPDATE;
    SELECT coalesce(jsonb_agg(audience ORDER BY audience), '[]') INTO audiences
    FROM contacts_membership WHERE contact_id = contact.id;
    INSERT INTO contacts_pending (queue, channel_id, contact_id, kind, event_id, item, snapshot, created_at)
    VALUES (
        queue, contact.channel_id, contact.id, NEW.kind, NEW.event_id, NEW.item,
        (contact.attributes || jsonb_build_object('id', contact.external_id, 'audiences', audiences))::text,
        NEW.created_at);
    PERFORM pg_notify('fluxo', queue);
    RETURN NULL;
END $$;

CREATE TRIGGER fluxo AFTER INSERT OR UPDATE OF attributes ON contacts_contact FOR EACH ROW
WHEN (current_setting('fluxo.own_write', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION fluxo_contact_written();

CREATE TRIGGER fluxo AFTER INSERT OR UPDATE OR DELETE ON contacts_membership FOR EACH ROW
WHEN (current_setting('fluxo.own_write', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION fluxo_membership_written();

CREATE TRIGGER fluxo AFTER INSERT ON contacts_happening FOR EACH ROW
WHEN (current_setting('fluxo.own_write', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION fluxo_happening_written();
