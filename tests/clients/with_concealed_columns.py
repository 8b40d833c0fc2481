"""SQLAlchemy and Django on tests/cases/columns."""
import sys
from urllib.parse import unquote, urlsplit

import django
import sqlalchemy
from django.conf import settings
from django.db import connection, models, transaction
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session

engine = sqlalchemy.create_engine(sys.argv[1])
metadata = sqlalchemy.MetaData()
metadata.reflect(engine, only=["users", "posts", "notes"])
for name, table in sorted(metadata.tables.items()):
    print(name, [(column.name, column.type, column.comment) for column in table.columns])
mapped = automap_base(metadata=metadata)
mapped.prepare()
with Session(engine) as session:
    user = session.get(mapped.classes.users, 1, with_for_update=True)
    user.name = "Anna"
    session.add(mapped.classes.notes(id=8, body="new"))
    session.commit()
    print(user.name, user.email, [post.title for post in user.posts_collection])

url = urlsplit(sys.argv[1])
settings.configure(INSTALLED_APPS=["__main__"], DATABASES={"default": {
    "ENGINE": "django.db.backends.postgresql", "HOST": url.hostname, "PORT": url.port,
    "NAME": url.path[1:], "USER": unquote(url.username), "PASSWORD": unquote(url.password or "")}})
django.setup()


class User(models.Model):
    name = models.TextField()
    email = models.TextField(null=True)

    class Meta:
        db_table = "users"


class Post(models.Model):
    user = models.ForeignKey(User, models.CASCADE, null=True)

    class Meta:
        db_table = "posts"


print([column.name for column in
       connection.introspection.get_table_description(connection.cursor(), "users")])
print([(user.email, user.posts)
       for user in User.objects.annotate(posts=models.Count("post")).order_by("email")])
print([post.user and post.user.email for post in Post.objects.select_related().order_by("id")])
with transaction.atomic():
    user = User.objects.select_for_update().get(email__iendswith="B.TEST")
    user.name = "Bob"
    user.save(update_fields=["name"])
print(list(User.objects.order_by("id").values_list()))
