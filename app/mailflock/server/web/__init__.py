"""What the API and the console share: access, bodies, errors and schemas."""
