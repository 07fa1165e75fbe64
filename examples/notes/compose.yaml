services:
  db:
    image: postgres
    environment: {POSTGRES_HOST_AUTH_METHOD: trust}
    ports: ["5432:5432"]
