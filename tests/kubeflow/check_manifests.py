"""`make check-manifests`: a real kube-apiserver takes deploy/. No pod runs."""

import json
import subprocess
import time
from pathlib import Path

import pytest
from builders import free_port, run, server

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    (folder / "etcd").mkdir()
    (folder / "tokens.csv").write_text("test,admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", "accounts.key", 2048, cwd=folder)
    etcd_port, port = free_port(), free_port()
    etcd = f"http://127.0.0.1:{etcd_port}"
    store = [
        *("etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ]
    api = [
        *("kube-apiserver", f"--etcd-servers={etcd}", f"--secure-port={port}", "--cert-dir=."),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-issuer=test", "--service-account-key-file=accounts.key"),
        "--service-account-signing-key-file=accounts.key",
    ]
    client = [
        *("kubectl", "--kubeconfig=/dev/null", f"--server=https://127.0.0.1:{port}"),
        *("--token=test", "--certificate-authority=apiserver.crt", "--cache-dir=cache"),
        *("--namespace=quality", "--warnings-as-errors"),
    ]

    def call(*arguments):
        return run(*client, *arguments, cwd=folder)

    with server(store, etcd_port, folder / "etcd"), server(api, port, folder):
        for _ in range(120):
            ready = [*client, "get", "--raw=/readyz"]
            if not subprocess.run(ready, cwd=folder, capture_output=True).returncode:
                break
            time.sleep(0.5)
        call("create", "namespace", "quality")
        call("label", "namespace", "quality", "pod-security.kubernetes.io/warn=restricted")
        yield call


def test_an_empty_restricted_namespace_takes_them_and_they_fit_together(kubectl):
    kubectl("apply", "--filename", DEPLOY / "secret.example.yaml")
    kubectl("apply", "--kustomize", DEPLOY)
    secret, service, deployment = (
        json.loads(kubectl("get", name, "--output=json"))
        for name in ("secret/flawline", "service/mlflow", "deployment/mlflow")
    )
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    wanted = {e["valueFrom"]["secretKeyRef"]["key"] for e in container["env"] if "valueFrom" in e}
    assert wanted <= secret["data"].keys()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert container["image"] == "registry.plant.example/flawline:cpu"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [("readinessProbe", "readynessProbe", "unknown field"), ("[ALL]", "[]", "PodSecurity")],
)
def test_the_server_would_notice_a_mistake(kubectl, tmp_path, right, wrong, message):
    (tmp_path / "bad.yaml").write_text((DEPLOY / "mlflow.yaml").read_text().replace(right, wrong))
    with pytest.raises(AssertionError, match=message):
        kubectl("apply", "--dry-run=server", "--filename", tmp_path / "bad.yaml")
