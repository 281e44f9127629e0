services:
  api:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Safe only because the port is published on loopback. To open it, set SPANWISE_API_KEYS.
      SPANWISE_ALLOW_ANONYMOUS: "true"
      SPANWISE_API_KEYS: ${SPANWISE_API_KEYS:-}
    restart: unless-stopped
