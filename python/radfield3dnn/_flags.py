"""The library words its remedies for the command. Here they get the arguments that Python has."""

import re

SAME = "backend calibration dataset_path ignore_columns kernels kvp logs_path mu_tr_file"
SAME += " patient_position preset scene seed table_axes"
ARGUMENTS = {
    **{name: name for name in SAME.split()},
    **{name: f"{name}=True" for name in ("as_upstream", "mix_physics", "resume", "true_peak")},
    "cranial": "cranial_deg",
    "dap": "dap_gy_cm2",
    "distance": "distance_m",
    "filter": "filters",
    "lao": "lao_deg",
    "max_time": "max_time_s",
    "rectangle": "rectangle_m",
    "rotation": "rotation_deg",
    "spectrum_column": "photon_column",
    "spectrum_unit": "energy_unit",
}

SETTING = re.compile(r"(?<![^ (])--set (\w+)=([\w.+-]*\w)")
FLAG = re.compile(
    r"(?<![^ (])--(?P<flag>\w+)(?![/\w]|\.\w)"
    r"(?: (?P<text>Al:\w+|none|cpu|ort|lab)\b| (?P<blank>[A-Z]+(?:,[A-Z]+)?)\b)?"
)


def _as_argument(found: re.Match[str]) -> str:
    name = ARGUMENTS.get(found["flag"])
    if not name:
        return found[0]
    if blank := found["blank"]:
        return f"{name}=({blank})" if "," in blank else f"{name}={blank}"
    return f'{name}="{found["text"]}"' if found["text"] else name


def in_python_terms(message: str) -> str:
    if "--" not in message:
        return message
    message = message.replace("'rfnn train --scene'", "train_scene")
    return FLAG.sub(_as_argument, SETTING.sub(r'inputs={"\1": \2}', message))
