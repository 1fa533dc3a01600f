from django.apps import AppConfig


class LogConfig(AppConfig):
    name = "portal.log"
    verbose_name = "Decision log"
