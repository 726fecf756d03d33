#!/usr/bin/env python3
"""Install and serve real third-party web apps on loopback: list | install NAME | serve NAME PORT."""

import hashlib
import inspect
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

PROGRAM = Path(__file__).name
HOME = Path(os.environ.get("REALAPP_HOME") or Path.home() / ".cache/realapp").resolve()
HOST, USER, PASSWORD = "127.0.0.1", "qa@example.test", "correct-horse-42"

Command = list[str | Path]


def run(*argv: str | Path) -> None:
    subprocess.run([str(arg) for arg in argv], check=True, stdout=sys.stderr)


def pip(*pins: str) -> None:
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--quiet", "--disable-pip-version-check", *pins)


def npm(*pins: str) -> None:
    quietly = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    run("npm", "install", "--prefix", ".", "--save-exact", "--ignore-scripts", *quietly, *pins)


def write(path: str, text: str, mode: str = "w") -> None:
    with open(path, mode) as file:
        file.write(dedent(text))


def fresh(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)


def recipe(name: str) -> str:
    """An edit to an install function, such as a new pin, makes the old install stale."""
    return hashlib.sha256(inspect.getsource(APPS[name][1]).encode()).hexdigest()


def is_installed(name: str) -> bool:
    stamp = HOME / name / "recipe"
    return stamp.exists() and stamp.read_text() == recipe(name)


# An install_* function runs in the app's folder and fills seed/. A serve_* function
# runs in a new copy of seed/ and returns the command that replaces this process.


def install_django(app: Path) -> None:
    pip("django==5.2.20")
    run("venv/bin/django-admin", "startproject", "site_config", "seed")
    write(
        "seed/site_config/settings.py",
        """
        DEBUG, ALLOWED_HOSTS, SITE_ID = False, ["127.0.0.1", "localhost"], 1
        INSTALLED_APPS += ["django.contrib.sites", "django.contrib.redirects"]
        """,
        "a",
    )
    write(
        "seed/site_config/urls.py",
        """
        from django.views.generic import RedirectView
        urlpatterns += [path("", RedirectView.as_view(url="/admin/"))]
        """,
        "a",
    )
    run("venv/bin/python", "seed/manage.py", "migrate", "-v0")
    run(
        "venv/bin/python",
        "seed/manage.py",
        "shell",
        "-v0",
        "-c",
        dedent(f"""
        from django.contrib.auth.models import Group, User
        from django.contrib.redirects.models import Redirect
        User.objects.create_superuser("{USER}", "{USER}", "{PASSWORD}")
        groups = [Group.objects.create(name=name) for name in ("Editors", "Finance", "Support")]
        for i in range(1, 121):
            user = User.objects.create_user(f"user{{i:03}}", f"user{{i:03}}@example.test", is_staff=i % 10 == 0)
            user.groups.add(groups[i % 3])
        for i in range(1, 6):
            Redirect.objects.create(site_id=1, old_path=f"/old/{{i}}/", new_path="/admin/")
        """),
    )


def serve_django(app: Path, port: str) -> Command:
    # --insecure only means: serve static files although DEBUG is off
    return [app / "venv/bin/python", "manage.py", "runserver", "--noreload", "--insecure", f"{HOST}:{port}"]


def install_datasette(app: Path) -> None:
    pip("datasette==0.65.7", "pycountry==26.2.16")
    run(
        "venv/bin/python",
        "-c",
        dedent("""
        import pycountry as iso, sqlite3
        db = sqlite3.connect("seed/world.db")
        def table(name, columns, rows):
            db.execute(f"create table {name} ({columns})")
            db.executemany(f"insert into {name} values (?, ?, ?, ?)", sorted(rows))
        table("countries", "code text primary key, name text, alpha_3 text, number integer",
              [(c.alpha_2, c.name, c.alpha_3, c.numeric) for c in iso.countries])
        table("subdivisions", "code text primary key, name text, type text, country text references countries(code)",
              [(s.code, s.name, s.type, s.country_code) for s in iso.subdivisions])
        table("languages", "code text primary key, name text, scope text, type text",
              [(l.alpha_3, l.name, l.scope, l.type) for l in iso.languages])
        db.commit()
        """),
    )


def serve_datasette(app: Path, port: str) -> Command:
    return [app / "venv/bin/datasette", "serve", "world.db", "--host", HOST, "--port", port]


def install_tiddlywiki(app: Path) -> None:
    npm("tiddlywiki@5.4.1")
    run("node_modules/.bin/tiddlywiki", "seed", "--init", "server")


def serve_tiddlywiki(app: Path, port: str) -> Command:
    return ["node", app / "node_modules/tiddlywiki/tiddlywiki.js", ".", "--listen", f"host={HOST}", f"port={port}"]


def install_swagger(app: Path) -> None:
    npm("swagger-ui-dist@5.36.0", "json-server@0.17.4")
    shutil.copytree("node_modules/swagger-ui-dist", "seed/public")
    write(
        "seed/public/swagger-initializer.js",
        """
        window.onload = () => SwaggerUIBundle({
          url: "/openapi.json", dom_id: "#swagger-ui", deepLinking: true, filter: true, validatorUrl: null });
        """,
    )
    kinds = ["authors", "books", "coupons", "customers", "invoices", "orders"]
    kinds += ["payments", "publishers", "reviews", "shelves", "stores", "tags"]
    fields = {"name": {"type": "string"}, "quantity": {"type": "integer"}, "active": {"type": "boolean"}}
    item_id = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    search = {"name": "q", "in": "query", "schema": {"type": "string"}}
    paths: dict[str, object] = {}
    for kind in kinds:
        body = {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind}"}}}}

        def operation(verb: str, status: str = "200", kind: str = kind, **more: object) -> dict[str, object]:
            return {
                "tags": [kind],
                "summary": f"{verb} {kind}",
                "operationId": f"{verb}_{kind}".lower(),
                "responses": {status: {"description": "Success"}},
                **more,
            }

        paths[f"/{kind}"] = {
            "get": operation("List", parameters=[search]),
            "post": operation("Create", "201", requestBody=body),
        }
        paths[f"/{kind}/{{id}}"] = {
            "parameters": [item_id],
            "get": operation("Read"),
            "put": operation("Replace", requestBody=body),
            "delete": operation("Delete"),
        }
    write(
        "seed/public/openapi.json",
        json.dumps(
            {
                "openapi": "3.0.3",
                "info": {"title": "Bookshop API", "version": "1.0"},
                "paths": paths,
                "components": {"schemas": {kind: {"type": "object", "properties": fields} for kind in kinds}},
            }
        ),
    )
    write(
        "seed/db.json",
        json.dumps(
            {
                kind: [{"id": i, "name": f"{kind} {i}", "quantity": i, "active": True} for i in (1, 2, 3)]
                for kind in kinds
            }
        ),
    )


def serve_swagger(app: Path, port: str) -> Command:
    return ["node", app / "node_modules/json-server/lib/cli/bin.js", "db.json", "--host", HOST, "--port", port]


def install_marimo(app: Path) -> None:
    pip("marimo==0.26.1")
    shutil.copy(next(app.glob("venv/lib/*/site-packages/marimo/_tutorials/ui.py")), "seed/ui.py")


def serve_marimo(app: Path, port: str) -> Command:
    # "run" is the app mode: visitors cannot edit or add code
    os.environ.update(MARIMO_SKIP_UPDATE_CHECK="1", HOME=os.getcwd())
    return [app / "venv/bin/marimo", "run", "ui.py", "--headless", "--no-token", "--host", HOST, "--port", port]


def install_wagtail(app: Path) -> None:
    pip("wagtail==7.4.5", "django==5.2.20")
    run("venv/bin/wagtail", "start", "site_config", "seed")
    write(
        "seed/site_config/settings/local.py",
        """
        DEBUG = False
        # Both would make the browser ask a server on the internet.
        WAGTAIL_ENABLE_UPDATE_CHECK = False
        WAGTAIL_GRAVATAR_PROVIDER_URL = None
        """,
    )
    os.chdir("seed")
    run(app / "venv/bin/python", "manage.py", "migrate", "-v0")
    run(
        app / "venv/bin/python",
        "manage.py",
        "shell",
        "-v0",
        "-c",
        dedent(f"""
        from django.contrib.auth.models import User
        from home.models import HomePage
        user = User.objects.create_superuser("{USER}", "{USER}", "{PASSWORD}")
        home = HomePage.objects.get()
        for title in ("About", "Contact sales", "Contact", "Pricing"):
            page = home.add_child(instance=HomePage(title=title, owner=user))
            page.save_revision(user=user).publish()
        """),
    )


def serve_wagtail(app: Path, port: str) -> Command:
    # Wagtail keeps these in a set, so its site history counts "page" or "model" log entries from one start to the next.
    write(
        "site_config/urls.py",
        """
        from wagtail.log_actions import registry
        log_models = sorted(registry.get_log_entry_models(), key=str)
        registry.get_log_entry_models = lambda: log_models
        """,
        "a",
    )
    return serve_django(app, port)


def install_optuna(app: Path) -> None:
    pip("optuna-dashboard==0.21.0", "optuna==5.1.0")
    run(
        "venv/bin/python",
        "-c",
        dedent("""
        import optuna
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        def objective(trial):
            return (trial.suggest_float("x", -5, 5) - 2) ** 2 + trial.suggest_int("depth", 1, 8)
        for seed, name in enumerate(("baseline", "baseline tuned", "wide search")):
            sampler = optuna.samplers.RandomSampler(seed)
            study = optuna.create_study(study_name=name, storage="sqlite:///seed/studies.db", sampler=sampler)
            study.optimize(objective, n_trials=12)
        """),
    )


def serve_optuna(app: Path, port: str) -> Command:
    return [app / "venv/bin/optuna-dashboard", "sqlite:///studies.db", "--quiet", "--host", HOST, "--port", port]


APPS = {
    "django": (f"Django admin: login ({USER} / {PASSWORD}), CSRF, forms", install_django, serve_django),
    "datasette": ("Datasette on ISO tables: an endless graph of links", install_datasette, serve_datasette),
    "tiddlywiki": ("TiddlyWiki: one URL, client state, background saves", install_tiddlywiki, serve_tiddlywiki),
    "swagger": ("Swagger UI on a live local API: large React DOM", install_swagger, serve_swagger),
    "marimo": ("marimo's UI tutorial: shadow DOM and a WebSocket", install_marimo, serve_marimo),
    "wagtail": (f"Wagtail at /admin/: login ({USER} / {PASSWORD}), autosave", install_wagtail, serve_wagtail),
    "optuna": ("Optuna Dashboard: React with a client-side router, charts", install_optuna, serve_optuna),
}


def main(command: str = "", name: str = "", port: str = "", *extra: str) -> None:
    if command == "list" and not name:
        for key, (about, _, _) in APPS.items():
            print(f"{key}\t{about}")
    elif command == "install" and name in APPS and not port:
        app, (_, install, _) = HOME / name, APPS[name]
        if not is_installed(name):
            fresh(app)
            (app / "seed").mkdir()
            install(app)
            (app / "recipe").write_text(recipe(name))
        print(f"{name} is installed in {app}")
    elif command == "serve" and name in APPS and port.isdigit() and 0 < int(port) < 65536 and not extra:
        if not is_installed(name):
            sys.exit(f"{name} is not installed; run: {PROGRAM} install {name}")
        with socket.socket() as probe:  # never wipe the data of a server that is still running
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((HOST, int(port)))
        app, (_, _, serve) = HOME / name, APPS[name]
        fresh(app / f"run-{port}")
        shutil.copytree(app / "seed", ".", dirs_exist_ok=True)
        argv = [str(arg) for arg in serve(app, port)]
        os.execvp(argv[0], argv)
    else:
        sys.exit(f"usage: {PROGRAM} list | install NAME | serve NAME PORT\nnames: {' '.join(APPS)}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{PROGRAM}: {error}")
