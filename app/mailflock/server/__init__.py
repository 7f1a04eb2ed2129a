"""What the HTTP API and the milter share in one worker process."""
