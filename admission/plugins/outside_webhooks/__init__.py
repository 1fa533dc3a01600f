"""Other people's webhooks as steps: their configurations, the calls, and what the replies mean."""
