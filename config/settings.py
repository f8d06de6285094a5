"""Configures Django and Celery. docs/reference.md describes every setting that is read here."""

from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured
from kombu import Queue

from config import environment as env
from config.broker import broker
from config.environment import setting
from config.languages import BUILT_IN, Translations
from inventory.common.hosts import is_loopback
from inventory.common.keyring import plain_secrets, private_rsa_key
from inventory.common.rates import Rate
from inventory.redis.url import CLUSTER, RedisUrl

# `seckill up` generates missing secrets, and `seckill web` refuses to start without them.
SECRET_KEY = setting("SECKILL_SECRET_KEY", default="")
SECRET_KEY_FALLBACKS = setting("SECKILL_SECRET_KEY_FALLBACKS", plain_secrets, "")
SECKILL_JWT_SECRET = setting("SECKILL_JWT_SECRET")
SECKILL_JWT_SECRET_FALLBACKS = setting("SECKILL_JWT_SECRET_FALLBACKS", plain_secrets, "")
SECKILL_JWT_PUBLIC_KEY = setting("SECKILL_JWT_PUBLIC_KEY")
SECKILL_PAYMENT_SECRET = setting("SECKILL_PAYMENT_SECRET", env.webhook_secret)
SECKILL_WEBHOOK_SECRET = setting("SECKILL_WEBHOOK_SECRET", env.webhook_secret)
SECKILL_EDGE_SECRET = setting("SECKILL_EDGE_SECRET")

# The shop's identity provider
SECKILL_JWKS_URL = setting("SECKILL_JWKS_URL", env.web_url)
SECKILL_JWT_ISSUER = setting("SECKILL_JWT_ISSUER")
SECKILL_JWT_AUDIENCE = setting("SECKILL_JWT_AUDIENCE", env.items) or ["seckill"]
SECKILL_JWT_BUYER_CLAIM = setting("SECKILL_JWT_BUYER_CLAIM", env.buyer_claim) or "sub"

# The shop's look
SECKILL_BRAND_NAME = setting("SECKILL_BRAND_NAME") or "Seckill"
SECKILL_BRAND_LOGO_URL = setting("SECKILL_BRAND_LOGO_URL", env.url_or_path)
SECKILL_BRAND_CSS_URL = setting("SECKILL_BRAND_CSS_URL", env.url_or_path)
_translations = setting("SECKILL_LOCALE_PATH", Translations)

# Mail to buyers
EMAIL_URL = setting("EMAIL_URL", env.smtp_server)
SECKILL_MAIL_FROM = setting("SECKILL_MAIL_FROM", env.mail_sender)

# Selling
SECKILL_PURCHASE_RATE = setting("SECKILL_PURCHASE_RATE", Rate.parse, "5/s")
SECKILL_LOGIN_RATE = setting("SECKILL_LOGIN_RATE", Rate.parse, "20/m")
SECKILL_MAX_BACKLOG = setting("SECKILL_MAX_BACKLOG", env.between(1, 10**8), "500000")
SECKILL_PAYMENT_RETRY_SECONDS = setting(
    "SECKILL_PAYMENT_RETRY_SECONDS", env.between(1, 86400), "60"
)
SECKILL_PROCESSING_SECONDS = setting(
    "SECKILL_PROCESSING_SECONDS", env.between(1, 30 * 86400), "1800"
)
SECKILL_BLOOM_ERROR_RATE = setting("SECKILL_BLOOM_ERROR_RATE", env.between(1e-6, 0.5), "0.001")
SECKILL_WEBHOOK_URL = setting("SECKILL_WEBHOOK_URL", env.web_url)
SECKILL_SALE_EVENTS = setting("SECKILL_SALE_EVENTS", env.boolean, "false")
SECKILL_RETENTION_DAYS = setting("SECKILL_RETENTION_DAYS", env.between(1, 36500))
SECKILL_BEACON_URL = setting("SECKILL_BEACON_URL", env.base_url)
SECKILL_CHECKOUT_URL = setting("SECKILL_CHECKOUT_URL", env.url_with("order_id"))
SECKILL_SIGN_IN_URL = setting("SECKILL_SIGN_IN_URL", env.url_with("return_to"))
SECKILL_DEMO = setting("SECKILL_DEMO", env.boolean, "false")
SECKILL_ID_LAYOUT = env.id_layout()
SECKILL_ID_DATACENTER = setting(
    "SECKILL_ID_DATACENTER", env.between(0, 2**SECKILL_ID_LAYOUT.datacenter_bits - 1)
)
SECKILL_ID_WORKER = setting(
    "SECKILL_ID_WORKER", env.between(0, 2**SECKILL_ID_LAYOUT.worker_bits - 1)
)

# Network
ALLOWED_HOSTS = setting("SECKILL_ALLOWED_HOSTS", env.items, "localhost 127.0.0.1 [::1]")
SECKILL_CORS_ORIGINS = setting("SECKILL_CORS_ORIGINS", env.origins, "")
SECKILL_TRUSTED_PROXIES = setting("SECKILL_TRUSTED_PROXIES", env.networks, "")
SECKILL_METRICS_NETWORKS = setting("SECKILL_METRICS_NETWORKS", env.networks, "127.0.0.0/8 ::1")
SECKILL_KEEP_ALIVE_SECONDS = setting("SECKILL_KEEP_ALIVE_SECONDS", env.between(5, 86400), "75")
SECKILL_HTTPS = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = setting(
    "SECKILL_HTTPS", env.boolean, "false"
)
SECKILL_PUBLIC_URL = setting("SECKILL_PUBLIC_URL", env.base_url)
_own_names = [*ALLOWED_HOSTS, urlsplit(SECKILL_PUBLIC_URL or "").hostname or "localhost"]
_is_public = SECKILL_HTTPS or not all(map(is_loopback, _own_names))
if SECKILL_DEMO and _is_public:
    raise ImproperlyConfigured(
        "In the demo anyone can pay nothing, and SECKILL_HTTPS, SECKILL_ALLOWED_HOSTS or "
        "SECKILL_PUBLIC_URL says that this site is public. Remove SECKILL_DEMO."
    )

# Payment providers
SECKILL_PAYMENT_CLOSE_URL = setting("SECKILL_PAYMENT_CLOSE_URL", env.web_url)
SECKILL_STRIPE_API_KEY = setting("SECKILL_STRIPE_API_KEY", env.stripe_key)
SECKILL_STRIPE_API_URL = setting("SECKILL_STRIPE_API_URL", env.base_url, "https://api.stripe.com")
SECKILL_STRIPE_WEBHOOK_SECRET = setting("SECKILL_STRIPE_WEBHOOK_SECRET", env.items)
_has_test_key = (SECKILL_STRIPE_API_KEY or "").startswith(("sk_test_", "rk_test_"))
SECKILL_STRIPE_TEST_MODE = setting(
    "SECKILL_STRIPE_TEST_MODE", env.boolean, str(_has_test_key and not _is_public)
)
if SECKILL_STRIPE_TEST_MODE and SECKILL_STRIPE_API_KEY and not _has_test_key:
    raise ImproperlyConfigured(
        "SECKILL_STRIPE_API_KEY is a live key, so test payments must not count. "
        "Remove SECKILL_STRIPE_TEST_MODE."
    )
SECKILL_ALIPAY_API_KEY = setting("SECKILL_ALIPAY_API_KEY", private_rsa_key)
SECKILL_ALIPAY_API_URL = setting(
    "SECKILL_ALIPAY_API_URL", env.base_url, "https://openapi.alipay.com/gateway.do"
)
SECKILL_ALIPAY_PUBLIC_KEY = setting("SECKILL_ALIPAY_PUBLIC_KEY", env.rsa_keys)
SECKILL_ALIPAY_APP_ID = setting("SECKILL_ALIPAY_APP_ID", env.items)
SECKILL_ALIPAY_SELLER_ID = setting("SECKILL_ALIPAY_SELLER_ID", env.items)
SECKILL_WECHATPAY_API_KEY = setting("SECKILL_WECHATPAY_API_KEY", private_rsa_key)
SECKILL_WECHATPAY_API_URL = setting(
    "SECKILL_WECHATPAY_API_URL", env.base_url, "https://api.mch.weixin.qq.com"
)
SECKILL_WECHATPAY_SERIAL = setting("SECKILL_WECHATPAY_SERIAL", env.serial_number)
SECKILL_WECHATPAY_APP_ID = setting("SECKILL_WECHATPAY_APP_ID")
SECKILL_WECHATPAY_PUBLIC_KEY = setting("SECKILL_WECHATPAY_PUBLIC_KEY", env.rsa_keys)
SECKILL_WECHATPAY_PUBLIC_KEY_ID = setting("SECKILL_WECHATPAY_PUBLIC_KEY_ID", env.public_key_id)
SECKILL_WECHATPAY_APIV3_KEY = setting("SECKILL_WECHATPAY_APIV3_KEY", env.aes_keys)
SECKILL_WECHATPAY_MCHID = setting("SECKILL_WECHATPAY_MCHID", env.items)

# Stores
DATABASES = {}
if _database := setting("DATABASE_URL", environ.Env.db_url_config):
    # Without these, a query to a host that has vanished would wait for a quarter of an hour.
    _patience = {"keepalives_idle": 4, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
    _database["OPTIONS"] = {"connect_timeout": 3, **_patience, **_database.get("OPTIONS", {})}
    _database["DISABLE_SERVER_SIDE_CURSORS"] = True  # PgBouncer loses one between transactions.
    DATABASES["default"] = {**_database, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
REDIS = setting("REDIS_URL", RedisUrl.parse)
BROKER = setting("CELERY_BROKER_URL", RedisUrl.parse) or REDIS
if BROKER and BROKER.topology == CLUSTER:
    raise ImproperlyConfigured("Beside a Redis Cluster, set CELERY_BROKER_URL to a plain Redis.")
LEASE_REDIS = BROKER if REDIS and REDIS.topology == CLUSTER else REDIS
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "rates": {"BACKEND": "seckill.middleware.counters.RedisCounters"},
}
RATELIMIT_USE_CACHE = "rates"

if BROKER:
    CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT_OPTIONS, CELERY_BROKER_USE_SSL = broker(BROKER)
    # Celery prefers these two to its own reading of CELERY_BROKER_URL from the environment.
    CELERY_BROKER_READ_URL = CELERY_BROKER_WRITE_URL = CELERY_BROKER_URL
CELERY_BROKER_CHANNEL_ERROR_RETRY = True  # A worker reconnects after READONLY, and does not exit.
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_ENABLE_REMOTE_CONTROL = True  # Health checks ask beat by `celery inspect ping`.
CELERY_BEAT_SCHEDULER = "orders.jobs:InlineScheduler"
CELERY_DB_REUSE_MAX = 1000
CELERY_TASK_DEFAULT_QUEUE = "settlement"
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_QUEUES = [Queue(name, routing_key=name) for name in ("settlement", "webhooks")]
CELERY_TASK_ROUTES = {"seckill.features.webhooks.*": {"queue": "webhooks"}}
CELERY_WORKER_CONCURRENCY = 4
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

# Each feature is a Django app without models. Seckill sells without any of them.
FEATURES = [
    "seckill.features.addresses",
    "seckill.features.blocking",
    "seckill.features.campaigns",
    "seckill.features.checkouts",
    "seckill.features.edge",
    "seckill.features.hand_back",
    "seckill.features.mail",
    "seckill.features.pictures",
    "seckill.features.privacy",
    "seckill.features.raffles",
    "seckill.features.refunds",
    "seckill.features.rehearsals",
    "seckill.features.spreadsheets",
    "seckill.features.tickets",
    "seckill.features.waiting_room",
    "seckill.features.webhooks",
]

# Django
INSTALLED_APPS = [
    "seckill",  # This app comes first, so that its `runserver` and its templates win.
    "seckill.console.apps.ConsoleConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "rest_framework.authtoken",
    "inventory",
    "orders",
    *FEATURES,
]
MIDDLEWARE = [
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "seckill.middleware.policy.BrowserPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "seckill.middleware.problems.ProblemMiddleware",
    "seckill.middleware.ratelimit.RateLimitMiddleware",
    "seckill.middleware.idempotency.IdempotencyMiddleware",
]
ROOT_URLCONF = "config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # The gate has bounded each body, by its route.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2000  # A sale's form has seven for each variant.
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Served from the packages, so there is no collectstatic step.
LANGUAGE_CODE = "en"
LANGUAGES = list(((_translations.names if _translations else {}) | BUILT_IN).items())
LOCALE_PATHS = [_translations.compiled.name] if _translations else []
TIME_ZONE = setting("SECKILL_TIME_ZONE", ZoneInfo, "UTC").key
# The gate sets the headers that these checks ask for, on its own answers and on Django's.
SILENCED_SYSTEM_CHECKS = ["security.W001", "security.W002"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "seckill.monitoring.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},  # Lower levels log each refused request.
        "celery": {"level": "WARNING"},
        "httpx": {"level": "WARNING"},  # httpx would log each request that the demo makes.
        "stripe": {"level": "WARNING"},  # Stripe's library would log each of its calls.
    },
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "seckill.api.formats.AlwaysJson",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_PAGINATION_CLASS": "seckill.api.pagination.NewestFirst",
    "DEFAULT_PARSER_CLASSES": ["seckill.api.formats.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "seckill.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Seckill",
    "DESCRIPTION": "Clients must tolerate new fields, codes and states.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [
        "seckill.api.schema.add_problems",
        "seckill.api.schema.say_what_is_optional",
        "seckill.api.schema.add_webhooks",
    ],
    "PREPROCESSING_HOOKS": ["seckill.api.gate_schema.add_gate_routes"],
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

UNREAD_SETTINGS = env.unread_settings()  # This comes last, when every setting has been read.
