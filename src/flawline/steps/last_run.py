"""What the last retraining that reached a decision was made from, as a tag in the registry."""

from flawline.registry.store import Store, mlflow_faults, unless_missing

TAG = "flawline.last_run"


def last_fingerprint(store: Store) -> str | None:
    if store.exists:
        with mlflow_faults(), unless_missing():
            return store.client.get_registered_model(store.name).tags.get(TAG)
    return None


def remember(store: Store, fingerprint: str) -> None:
    store.client.set_registered_model_tag(store.name, TAG, fingerprint)
