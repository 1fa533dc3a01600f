"""Django's settings in a webhook process: no application, middleware or database."""

USE_I18N = False
TIME_ZONE = "UTC"
LOGGING_CONFIG = None
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": (),
    "DEFAULT_PERMISSION_CLASSES": (),
    "DEFAULT_RENDERER_CLASSES": (),
    "UNAUTHENTICATED_USER": None,
}
