"""A Django application for gunicorn. Each answer says what CPU time its three parts have taken."""
import json
import time
import zlib

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import JsonResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(
    SECRET_KEY="none", ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__, USE_TZ=False,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                "django.middleware.common.CommonMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware",
                "django.middleware.clickjacking.XFrameOptionsMiddleware"])
django.setup()
PAGE = Engine().from_string("{% for item in items %}{% if item.price > 20 %}"
                            "<li>{{ item.name|title }} {{ item.price|floatformat:2 }}</li>"
                            "{% endif %}{% endfor %}")


class Item(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=40)
    price = models.FloatField()

    class Meta:
        app_label = "shop"


def find_items():
    return [item for least in range(0, 100, 20)
            for item in Item.objects.filter(price__gte=least).order_by("price")[:10]]


def draw_page(items):
    return PAGE.render(Context({"items": items}))


def pack_page(page):
    return zlib.compress(json.dumps([page] * 30).encode())


def listing(request):
    times = [time.thread_time()]
    items = find_items()
    times.append(time.thread_time())
    page = draw_page(items)
    times.append(time.thread_time())
    pack_page(page)
    times.append(time.thread_time())
    return JsonResponse({"find_items": times[1] - times[0], "draw_page": times[2] - times[1],
                         "pack_page": times[3] - times[2]})


with connection.schema_editor() as editor:
    editor.create_model(Item)
Item.objects.bulk_create(Item(name=f"item number {n}", price=n / 2) for n in range(200))
urlpatterns = [path("", listing)]
application = get_wsgi_application()
