"""The web app: the page, and the HTTP routes under it."""
