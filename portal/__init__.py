"""The Django project: settings, models, publishing, the admin and the command line."""
