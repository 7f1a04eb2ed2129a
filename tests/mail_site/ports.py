"""Where the site takes mail, and with which tokens its parts reach mailflock."""

BOTH_MILTERS, PLUG_IN, PROXIED, SUBMISSION = 2525, 2526, 2527, 2587
# These lead to an rspamd that a test starts for itself.
OWN_RSPAMD, OWN_RSPAMDS_MILTER = 2528, 11352
TOKENS = {f"{role}_token": f"the-{role}-token" for role in ("submit", "report", "admin")}
