"""Logging in with a JWT that PyJWT signed, and where its issuer's keys come from."""
import hmac
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, rsa
from jwt.utils import base64url_encode

from support import ROOT, Rowfence, make_certificate, wait_until
from support.audit_log import logged
from support.issuer import Key, KeySite, jwks
from support.sandbox import NO_DATABASE, Sandbox, needs_namespaces

KEYS = {name: Key(name, kid=name) for name in ("ES256", "RS256", "EdDSA")}
KEYS["Ed448"] = Key("EdDSA", "Ed448", ed448.Ed448PrivateKey.generate())
KEY, STRANGER = KEYS["ES256"], Key(kid="stranger")
SHOP = {"issuer": "shop", "audience": "rowfence"}
TENANTS = "SELECT id FROM tenants ORDER BY 1"


def connect(rowfence, token, **options):
    usual = {"host": "127.0.0.1", "port": rowfence.port, "user": "jwt", "password": token}
    return psycopg.connect(**usual | options, autocommit=True)


def tenants_seen(rowfence, token, **options):
    with connect(rowfence, token, **options) as connection:
        return [row[0] for row in connection.execute(TENANTS)]


def refusal(rowfence, token):
    with pytest.raises(psycopg.OperationalError) as caught:
        connect(rowfence, token).close()
    return str(caught.value)


def has_ended(connection):
    try:
        connection.execute("SELECT 1")
    except psycopg.Error:
        return connection.closed
    return False


def trust(rowfence, text=KEY.pem, **settings):
    (rowfence.folder / "shop.pem").write_bytes(text)
    rowfence.configure(issuers=[SHOP | {"key_file": "shop.pem"}], **settings)
    return rowfence


def reload(rowfence):
    before = rowfence.log.count("rowfence: reload")
    rowfence.reload()
    wait_until(lambda: rowfence.log.count("rowfence: reload") > before, "the reload")


def findings(rowfence):
    report = json.loads(rowfence.run("check", "--no-host", "--json").stdout)
    return {finding["rule"]: finding["problem"] for finding in report["findings"]}


@pytest.fixture(scope="module")
def app(module_shop):
    with Rowfence(module_shop.url()) as rowfence:
        # As an editor on Windows saves them.
        pem = b"".join(key.pem for key in KEYS.values()).replace(b"\n", b"\r\n").strip()
        (rowfence.folder / "keys.pem").write_bytes(b"\xef\xbb\xbf" + pem)
        others = [{"kty": "oct", "k": "AA"}, STRANGER.jwk | {"use": "enc"},
                  STRANGER.jwk | {"alg": "ECDH-ES"}, STRANGER.jwk | {"key_ops": ["deriveKey"]}]
        (rowfence.folder / "keys.json").write_text(
            json.dumps({"keys": others + [key.jwk for key in KEYS.values()]}), "utf-8-sig")
        rowfence.configure(workers=2, socket_dir=".", issuers=[
            SHOP | {"key_file": "keys.pem"},
            {"issuer": "set", "audience": ["old", "rowfence"], "key_file": "keys.json"},
            {"issuer": "provider", "audience": "rowfence", "key_file": "keys.json",
             "claims": {"tenant": ["org", "id"], "sub": "email", "write": "https://a.example/w"}}])
        yield rowfence.start()


@pytest.fixture
def fresh(module_shop, make_rowfence):
    return make_rowfence(module_shop.url(), workers=2)


@pytest.fixture
def site(fresh):
    with KeySite(jwks(KEY)) as server:
        fresh.configure(issuers=[SHOP | {"jwks_url": server.url}])
        yield server


@pytest.mark.parametrize("issuer", ["shop", "set"])
@pytest.mark.parametrize("name", KEYS)
def test_each_algorithm_from_each_format(app, name, issuer):
    key = KEYS[name]
    token = key.sign(iss=issuer)
    assert tenants_seen(app, token) == tenants_seen(app, key.sign_text(iss=issuer)) == [7]
    header, _, signature = token.split(".")
    other = key.sign(iss=issuer, tenant=9).split(".")[1]
    for wrong in (f"{header}.{other}.{signature}", token[:-4], token + "AAAA"):
        assert "not signed" in refusal(app, wrong)


@pytest.mark.parametrize("changes, seen", [
    ({"tenant": 9}, [9]),
    ({"tenant": ["9", 7, 9]}, [7, 9]),
    ({"tenant": [7, "7"], "write": True}, [7]),
    ({"aud": ["other", "rowfence"], "iat": None, "nbf": 0, "jti": 5}, [7]),
    ({"groups": ["x" * 36] * 250}, [7]),
])
def test_what_a_token_may_say(app, changes, seen):
    assert tenants_seen(app, KEY.sign(**changes)) == seen


def keyed_with_the_public_key():
    signed = KEY.sign_text(header='{"alg": "HS256"}').rpartition(".")[0]
    return f"{signed}.{base64url_encode(hmac.digest(KEY.pem, signed.encode(), 'sha256')).decode()}"


WRONG = {
    "a stranger's key": (STRANGER.sign(), "not signed"),
    "a key for other uses": (STRANGER.sign(iss="set"), "not signed"),
    "a key of its own": (STRANGER.sign_text(header=json.dumps(
        {"alg": "ES256", "jwk": STRANGER.jwk})), "not signed"),
    "another key's id": (KEY.sign_text(header='{"alg": "ES256", "kid": "RS256"}', iss="set"),
                         "not signed"),
    "none": (KEY.sign_text(header='{"alg": "none"}').rpartition(".")[0] + ".", "not signed"),
    "HS256": (keyed_with_the_public_key(), "not signed"),
    "another algorithm": (KEY.sign_text(header='{"alg": "RS256"}'), "not signed"),
    "no algorithm": (KEY.sign_text(header="{}"), "`alg`"),
    "crit": (KEY.sign_text(header='{"alg": "ES256", "crit": ["b64"], "b64": true}'), "`crit`"),
    "two parts": (KEY.sign().rpartition(".")[0], "not a signed JWT"),
    "five parts": (KEY.sign() + ".AA.AA", "not a signed JWT"),
    "a password": ("hunter2", "not a signed JWT"),
    "too long": (KEY.sign(note="x" * 13000), "16384"),
    "too deep": (KEY.sign_text('"a": ' + "[" * 5000 + "]" * 5000), "not a signed JWT"),
    "too many claims": (KEY.sign(**{f"c{n}": n for n in range(100)}), "100 claims"),
    "no iss": (KEY.sign(iss=None), "`iss`"),
    "another iss": (KEY.sign(iss="Shop"), "`iss`"),
    "no aud": (KEY.sign(aud=None), "`aud`"),
    "another's aud": (KEY.sign(aud=["old", "rowfence2"]), "`aud`"),
    "no exp": (KEY.sign(exp=None), "`exp`"),
    "expired": (KEY.sign(exp=int(time.time()) - 1), "expired"),
    "exp as text": (KEY.sign(exp="4000000000"), "`exp`"),
    "exp in milliseconds": (KEY.sign(exp=int(time.time() * 1000)), "`exp`"),
    "a huge exp": (KEY.sign(exp=1e300), "`exp`"),
    "early": (KEY.sign(nbf=time.time() + 86400), "not valid yet"),
    "nbf as text": (KEY.sign(nbf="0"), "`nbf`"),
    "dated ahead": (KEY.sign(iat=time.time() + 86400), "not valid yet"),
    "a tenant twice": (KEY.sign_text(r'"t\u0065nant": "9"'), "twice"),
    "a NUL": (KEY.sign(tenant="9\0x"), "NUL"),
    "a NUL in a name": (KEY.sign(tenant=None, **{"tenant\0x": "9"}), "NUL"),
    "an overflow": (KEY.sign(tenant=2 ** 64 + 9), "too large"),
    **{f"tenant {value}": (KEY.sign(tenant=value), "tenant")
       for value in (None, "", [], 9.0, True, {"id": 9}, [7, None], [[9]])},
    "a long tenant": (KEY.sign(tenant="9" * 256), "255 bytes"),
    "1001 tenants": (KEY.sign(tenant=list(range(1001))), "1000"),
    "a writer of two": (KEY.sign(tenant=[7, 9], write=True), "read-only"),
    "write as text": (KEY.sign(write="false"), "`write`"),
    "a long jti": (KEY.sign(jti="x" * 256), "`jti`"),
    "a list as jti": (KEY.sign(jti=["x"]), "`jti`"),
    "a long sub": (KEY.sign(sub="x" * 256), "subject"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_token_is_refused_and_not_repeated(app, name):
    token, words = WRONG[name]
    said = refusal(app, token)
    assert words in said and "eyJ" not in said and "hunter2" not in said


def test_the_log_has_the_subject_and_no_token(app):
    token = KEY.sign(sub="ann", jti="first", secret="CANARY")
    assert tenants_seen(app, token) == [7] and refusal(app, token[:-9])
    with pytest.raises(psycopg.OperationalError):
        connect(app, token, user=token)
    for credential in (token, app.token()):
        done = app.run("revoke", "--token", credential, status=2)
        assert "not its id" in done.stderr and credential[:40] not in done.stderr
    login, statement = logged(app, "--subject", "ann")
    assert (login["issuer"], login["token"], statement["token"]) == ("shop", "first", "first")
    files = [path for path in app.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if re.search(b"eyJ|CANARY|rf1_", path.read_bytes())]


def test_only_a_write_claim_allows_writes(app):
    delete = "DELETE FROM orders WHERE false"
    provider = {"iss": "provider", "org": {"id": 9}}
    for changes in ({"write": True}, provider | {"https://a.example/w": True}):
        with connect(app, KEY.sign(**changes)) as connection:
            assert connection.execute(delete).statusmessage == "DELETE 0"
    for changes in ({}, {"write": False}, provider | {"write": True}):
        with connect(app, KEY.sign(**changes)) as connection:
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                connection.execute(delete)


def test_a_mapped_name_means_only_what_it_is_mapped_to(app):
    assert tenants_seen(app, KEY.sign(iss="provider", org={"id": 9}, sub="x", email="a@b")) == [9]
    assert {record["tenant"] for record in logged(app, "--subject", "a@b")} == {"9"}
    assert "tenant claim" in refusal(app, KEY.sign(iss="provider", org="9"))


def test_a_session_ends_when_its_token_expires(app):
    with connect(app, KEY.sign(exp=time.time() + 2, sub="brief")) as session:
        wait_until(lambda: has_ended(session), "the session to end")
    assert logged(app, "--subject", "brief", "--type", "disconnect")[0]["rule"] == "expired"


def test_other_drivers_and_the_unix_socket(app, postgres):
    token = KEYS["RS256"].sign()
    assert tenants_seen(app, token, host=str(app.folder)) == [7]
    url = f"postgresql://jwt:{token}@127.0.0.1:{app.port}/shop"
    for command in (
            [postgres.bin / "psql", "-XAtc", TENANTS],
            [sys.executable, "-c", "import asyncio, asyncpg, sys\nasync def main():\n"
             f" print(await (await asyncpg.connect(sys.argv[1])).fetchval('{TENANTS}'))\n"
             "asyncio.run(main())"],
            ["node", "-e", "const pool = new (require('pg').Pool)({connectionString: "
             f"process.argv[1]}}); pool.query('{TENANTS}')"
             ".then(got => { console.log(String(got.rows[0].id)); pool.end() })"]):
        done = subprocess.run([*command, url], cwd=ROOT / "tests/clients", capture_output=True,
                              text=True, timeout=100)
        assert done.stdout == "7\n", done.stderr


def test_revoking_a_tenant_covers_its_jwts(fresh):
    trust(fresh).start()
    old, undated = KEY.sign(), KEY.sign(iat=None)
    with connect(fresh, KEY.sign(tenant=[9, 7], iat=time.time() + 9)) as session:
        fresh.run("revoke", "--tenant", 7, status=0)
        wait_until(lambda: has_ended(session), "the session to end")
    assert "revoked" in refusal(fresh, old) and "`iat`" in refusal(fresh, undated)
    assert tenants_seen(fresh, KEY.sign()) == [7]
    fresh.run("revoke", "--tenant", 7, "--block", status=0)
    assert "revoked" in refusal(fresh, KEY.sign())


def test_one_token_of_either_kind_can_be_revoked(fresh):
    trust(fresh).start()
    own = json.loads(fresh.run("token", "--tenant", 7, "--json").stdout)
    named, unnamed = KEY.sign(jti="a b%\né"), KEY.sign(sub="no jti")
    with (connect(fresh, named) as first, connect(fresh, unnamed) as second,
          psycopg.connect(own["url"], autocommit=True) as third,
          connect(fresh, KEY.sign(jti="7")) as kept, fresh.connect() as also_kept):
        for token_id in ("a b%\né", logged(fresh, "--subject", "no jti")[0]["token"], own["id"]):
            fresh.run("revoke", "--token", token_id, status=0)
        fresh.run("revoke", "--tenant", 9, status=0)
        wait_until(lambda: all(map(has_ended, (first, second, third))), "the sessions to end")
        assert not has_ended(kept) and not has_ended(also_kept)
    assert "revoked" in refusal(fresh, named) and "revoked" in refusal(fresh, unnamed)
    with pytest.raises(psycopg.OperationalError, match="revoked"):
        psycopg.connect(own["url"])
    assert len(logged(fresh, "--type", "revocation", "--token", own["id"])) == 1
    fresh.run("revoke", "--token", "x", "--tenant", 7, status=2)


def test_a_reload_changes_the_issuers(fresh):
    assert "no `issuers`" in refusal(fresh.start(), KEY.sign())
    reload(trust(fresh, KEY.pem + STRANGER.pem))
    with connect(fresh, KEY.sign()) as kept, connect(fresh, STRANGER.sign()) as ended:
        reload(trust(fresh, b"damaged"))
        assert "reload failed" in fresh.log and tenants_seen(fresh, STRANGER.sign()) == [7]
        reload(trust(fresh))
        wait_until(lambda: has_ended(ended), "the session of a withdrawn key to end")
        assert "not signed" in refusal(fresh, STRANGER.sign()) and not has_ended(kept)
        fresh.configure(issuers=None)
        reload(fresh)
        wait_until(lambda: has_ended(kept), "the session of a removed issuer to end")


def test_an_unknown_key_is_fetched_once_and_holds_up_no_one(fresh, site):
    fresh.configure(workers=1)
    fresh.start(env={"http_proxy": site.url.replace("http", "unusable"), "no_proxy": ""})
    with connect(fresh, KEY.sign()) as old, ThreadPoolExecutor() as threads:
        site.open.clear()
        site.body = jwks(STRANGER)
        logins = [threads.submit(tenants_seen, fresh, STRANGER.sign()) for _ in range(3)]
        wait_until(lambda: site.requests == 2, "the second fetch")
        assert tenants_seen(fresh, KEY.sign()) == [7] and not any(login.done() for login in logins)
        site.open.set()
        assert [login.result() for login in logins] == [[7]] * 3
        began = time.monotonic()
        for number in range(20):
            assert "not signed" in refusal(fresh, Key(kid=str(number)).sign())
        assert site.requests <= 3 + (time.monotonic() - began) // 5
        wait_until(lambda: has_ended(old), "the session of a withdrawn key to end")


def test_a_withdrawn_key_is_noticed_with_no_login_to_ask(fresh, site):
    site.cache_control = "public, max-age=0"
    began = time.monotonic()
    with connect(fresh.start(), KEY.sign()) as old:
        site.body = jwks(STRANGER)
        wait_until(lambda: has_ended(old), "the session of a withdrawn key to end")
    assert site.requests <= 1 + (time.monotonic() - began) // 5


@pytest.mark.parametrize("status, body, words", [
    (302, jwks(STRANGER), "status 302"),
    (200, b"<html>", "not JSON"),
    (200, jwks(STRANGER) + b" " * 2 ** 20, "over 1048576"),
    (200, None, "Timeout"),
], ids=["redirect", "page", "huge", "stalled"])
def test_keys_outlast_a_failed_fetch_and_a_reload(fresh, site, status, body, words):
    assert tenants_seen(fresh.start(), KEY.sign()) == [7]
    site.status, site.body = status, body
    if not body:
        site.open.clear()
    assert "not signed" in refusal(fresh, STRANGER.sign())
    assert words in fresh.log and site.url not in fresh.log
    reload(fresh)
    wait_until(lambda: site.requests == 3, "the reload's fetch")
    assert tenants_seen(fresh, KEY.sign()) == [7]


def test_it_serves_while_the_issuer_is_down(fresh, site):
    site.status = 503
    assert "503" in findings(fresh)["issuer-unreachable"]
    fresh.start().connect().close()
    wait_until(lambda: "status 503" in fresh.log, "the first fetch")
    site.status = 200
    assert tenants_seen(fresh, KEY.sign()) == [7] and "works again" in fresh.log


def test_a_key_site_must_prove_who_it_is(fresh):
    certificate, key = make_certificate(fresh.folder)
    with KeySite(jwks(KEY), (certificate, key)) as site:
        fresh.configure(issuers=[SHOP | {"jwks_url": site.url}],
                        tls={"cert_file": str(certificate), "key_file": str(key)})
        assert "not signed" in refusal(fresh.start(), KEY.sign()) and "certificate" in fresh.log
        fresh.configure(issuers=[SHOP | {"jwks_url": site.url, "ca_file": str(certificate)}])
        reload(fresh)
        assert tenants_seen(fresh, KEY.sign(), sslmode="require") == [7]
        assert "ES256 ES256." in findings(fresh)["issuer"]


PRIVATE_PEM = KEY.private.private_bytes(serialization.Encoding.PEM,
                                        serialization.PrivateFormat.PKCS8,
                                        serialization.NoEncryption())


@pytest.mark.parametrize("text, words", [
    (b"", "no public key"),
    (KEY.pem + PRIVATE_PEM, "private key"),
    (KEY.signer.to_jwk(KEY.private).encode(), "private key"),
    (KEY.pem + STRANGER.pem[:-40], "damaged"),
    (Key("RS256", private=rsa.generate_private_key(65537, 1024)).pem, "2048"),
    (Key(private=ec.generate_private_key(ec.SECP256K1())).pem, "P-256"),
    (json.dumps(KEYS["RS256"].jwk | {"e": "AQ"}).encode(), "no public key"),
    (json.dumps(KEY.jwk | {"y": KEY.jwk["x"]}).encode(), "no public key"),
    (KEY.pem * 65, "64 keys"),
], ids=range(9))
def test_a_bad_key_file_stops_the_start(fresh, text, words):
    assert words in trust(fresh, text).run("serve", status=2).stderr


@pytest.mark.parametrize("issuers, words", [
    ([SHOP], "key_file or jwks_url"),
    ([{"issuer": "shop", "key_file": "k"}], "audience"),
    ([SHOP | {"key_file": "k"}] * 2, "twice"),
    ([SHOP | {"key_file": "k", "claims": {"exp": "x"}}], "cannot be mapped"),
    ([SHOP | {"key_file": "missing"}], "missing"),
    ([SHOP | {"jwks_url": "file:///nonexistent"}], "https://"),
])
def test_a_bad_issuer_stops_the_start(fresh, issuers, words):
    fresh.configure(issuers=issuers)
    assert words in fresh.run("serve", status=2).stderr


def test_check_reports_on_issuers(fresh):
    found = findings(trust(fresh, PRIVATE_PEM, allow_plaintext=True))
    assert "private key" in found["issuer-unusable"] and "jwt-needs-tls" in found


# Gives a new network namespace an address that is not loopback, and runs a command there.
WITH_AN_ADDRESS = ["unshare", "-rn" if os.geteuid() else "-n", sys.executable, "-c", """
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, SIOCSIFADDR, UP = 0x8914, 0x8916, 1
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
    fcntl.ioctl(control, SIOCSIFADDR, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET,
                                                  socket.inet_aton("192.0.2.1")))
os.execvp(sys.argv[1], sys.argv[1:])"""]

LOGINS = """
import psycopg, subprocess, sys
with subprocess.Popen(sys.argv[2:], stderr=subprocess.PIPE, text=True) as serve:
    next(line for line in serve.stderr if "listening" in line)
    for host, mode in ("192.0.2.1", "disable"), ("192.0.2.1", "require"), ("127.0.0.1", "disable"):
        try:
            psycopg.connect(host=host, port=6543, user="jwt", password=sys.argv[1], sslmode=mode)
            print("ok")
        except psycopg.Error as error:
            print("only over TLS" in str(error))
    serve.terminate()
"""


@needs_namespaces
def test_another_host_needs_tls(fresh, module_shop, postgres):
    certificate, key = make_certificate(fresh.folder)
    upstream = f"host={postgres.folder} port={postgres.port} user=app dbname={module_shop.name}"
    trust(fresh, listen="0.0.0.0:6543", allow_plaintext=True, upstream=upstream,
          tls={"cert_file": str(certificate), "key_file": str(key)})
    done = subprocess.run([*WITH_AN_ADDRESS, sys.executable, "-c", LOGINS, KEY.sign(),
                           *fresh.command("serve")], capture_output=True, text=True, timeout=100)
    assert done.stdout.split() == ["True", "ok", "ok"], done.stderr


@needs_namespaces
@pytest.mark.parametrize("host", ["192.0.2.1", "127.0.0.1.invalid", "localhost@192.0.2.1"])
def test_keys_from_another_host_need_https(fresh, host):
    fresh.configure(issuers=[SHOP | {"jwks_url": f"http://{host}/keys"}])
    done = subprocess.run([*WITH_AN_ADDRESS, *fresh.command("serve")], capture_output=True,
                          text=True, timeout=100)
    assert done.returncode == 2 and "https://" in done.stderr


@needs_namespaces
def test_a_sandbox_cannot_replace_an_issuers_key(make_rowfence, tmp_path):
    path = tmp_path / "shop.pem"
    path.write_bytes(KEY.pem)
    sandbox = Sandbox(make_rowfence(NO_DATABASE, issuers=[SHOP | {"key_file": str(path)}]))
    ran = sandbox.sh("echo x > /shared/shop.pem", flags=("--rw", f"{tmp_path}:/shared"), status=125)
    assert f"holds {path}" in ran.errors and path.read_bytes() == KEY.pem


def test_the_manuals_example(fresh):
    page = (ROOT / "docs/applications.md").read_text().partition("## Logging in with a JWT")[2]
    shell, settings, program = (re.search(f"```{language}\n(.*?)```", page, re.S)[1]
                                for language in ("sh", "yaml", "python"))
    subprocess.run(shell, shell=True, check=True, cwd=fresh.folder)
    fresh.config.write_text(fresh.config.read_text() + settings)
    with fresh.start().connect(7) as connection:
        count = connection.execute("SELECT count(*) FROM orders").fetchone()[0]
    done = subprocess.run([sys.executable, "-c", program.replace("6543", str(fresh.port))],
                          cwd=fresh.folder, capture_output=True, text=True, timeout=100)
    assert done.stdout == f"{count}\n", done.stderr
