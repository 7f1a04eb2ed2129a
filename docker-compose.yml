services:
  mailflock:
    build: .
    environment:
      MAILFLOCK_STORE: redis://redis:6379/0
      MAILFLOCK_SUBMIT_TOKEN: ${MAILFLOCK_SUBMIT_TOKEN:?choose a token for posting mail, such as the output of openssl rand -hex 16}
      MAILFLOCK_ADMIN_TOKEN: ${MAILFLOCK_ADMIN_TOKEN:?choose another token for reading and erasing}
      MAILFLOCK_WORKERS: ${MAILFLOCK_WORKERS:-2}
    ports:
      - 127.0.0.1:8425:8425
    volumes:
      - data:/data
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped
    # It waits up to 20 s for requests, as long again for the milter's mails, and then for the store.
    stop_grace_period: 60s

  redis:
    image: redis:7.2-alpine
    command: redis-server --appendonly yes --appendfsync everysec --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
    restart: unless-stopped

volumes:
  data:
  redis:
