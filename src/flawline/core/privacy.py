"""Every switch that stops a library from phoning home or installing packages."""

import os

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    # Importing Ultralytics writes a settings file, which must not be the user's own.
    "YOLO_CONFIG_DIR": f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/flawline",
    "ULTRALYTICS_SAFE_LOAD": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "DO_NOT_TRACK": "1",
}


def switch_off_telemetry() -> None:
    """Set each switch that the user has not set."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)
