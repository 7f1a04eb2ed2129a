"""Where the site takes mail, and with which tokens its parts reach mailflock."""

BOTH_MILTERS, PLUG_IN, PROXIED = 2525, 2526, 2527
TOKENS = {f"{role}_token": f"the-{role}-token" for role in ("submit", "report", "admin")}
