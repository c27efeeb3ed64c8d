"""Authentication and TLS. No secret may reach the output."""
import base64
import ssl
import subprocess
import time

import pytest

from drivers import simulate
from product import ncclana, refusal
from servers import receiver, serving

SECRET = "s3cret-é-word"
BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    simulate(run, hosts=1, gpus=2, workload="allreduce", steps=2, start=time.time() - 300)
    return run


def header_sent(run, name, *options, env=None):
    with receiver() as kept:
        ncclana("replay", run, "--url", kept.url, *options, env=env)
    value, = {request.headers[name] for request in kept.requests}
    return value


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n", "{} \n\n"])
def test_secrets_come_from_files_as_people_save_them(run, tmp_path, saved):
    file = tmp_path / "secret"
    file.write_text(saved.format(SECRET), newline="")
    assert header_sent(run, "Authorization", "--user", "me", "--password-file", file) == BASIC
    file.write_text(saved.format("X-Scope-OrgID: 7"), newline="")
    assert header_sent(run, "X-Scope-OrgID", "--header", f"@{file}") == "7"


def test_secrets_come_from_the_environment(run):
    assert header_sent(run, "Authorization", "--user=me", env={"NCCLANA_PASSWORD": SECRET}) == BASIC
    assert header_sent(run, "Authorization", env={"NCCLANA_TOKEN": "abc"}) == "Bearer abc"


@pytest.mark.parametrize("content", [b"", b"one-secret\ntwo-secrets\n", "secret".encode("utf-16")])
def test_a_file_that_is_not_one_secret_is_refused(run, tmp_path, content):
    file = tmp_path / "token"
    file.write_bytes(content)
    line = refusal("replay", run, "--dry-run", "--token-file", file)
    assert str(file) in line and "secret" not in line.replace(str(file), "")


def test_secrets_are_never_printed(run):
    def echo(request):
        return 401, f"{request.headers['Authorization']} {request.headers['X-Key']} {SECRET}"

    with serving(echo) as url:
        lines = [refusal("replay", run, "--url", url + "?key=in-the-query", "--user", "me",
                         "--header", "X-Key: in-a-header", env={"NCCLANA_PASSWORD": SECRET}),
                 refusal("replay", run, "--url", url.replace("//", f"//me:{SECRET}@"))]
    for line in lines:
        assert "401: Basic ***" in line
        assert not any(secret in line for secret in (SECRET, BASIC[6:], "in-the", "in-a-"))


def certificate(folder, name, *options):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", f"/CN={name}",
                    "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
                   cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem", folder / f"{name}.key"


def test_tls_with_a_private_authority_and_a_client_certificate(run, tmp_path):
    authority, _ = certificate(tmp_path, "ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    client, client_key = certificate(tmp_path, "client", *signed)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
    tls.load_cert_chain(*certificate(tmp_path, "server", *signed))
    tls.verify_mode = ssl.CERT_REQUIRED
    with receiver(tls) as kept:
        command = ["replay", run, "--url", kept.url]
        assert "--ca-file" in refusal(*command)
        assert "cannot reach" in refusal(*command, "--ca-file", authority)
        assert not kept.requests
        ncclana(*command, "--ca-file", authority, "--cert-file", client, "--key-file", client_key)
    assert kept.total("ncclrec_ranks") == 2
