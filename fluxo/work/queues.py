"""The names of the queues, which are stored in rows and so never change."""

ACTIONS = "action_execute"
WEB_REQUESTS = "web_request_execute"
HELD_RUNS = "scheduled_action_fire"
POLLS = "looks"
HOUSEKEEPING = "housekeeping"
ALL = (
    "attribute_change",
    "attribute_change_realtime",
    "audience_membership_trigger",
    "friend_track_event_trigger",
    "form_submitted_trigger",
    "campaign_click_trigger",
    "scheduled_trigger_fire",
    HELD_RUNS,
    ACTIONS,
    WEB_REQUESTS,
    POLLS,
    HOUSEKEEPING,
)
ALIASES = {"polls": POLLS}
