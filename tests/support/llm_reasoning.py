"""Scripts for the scripted server that give valid replies to the LLM reasoner's prompts."""

import re

from tabthink.agents.reasoners.replies import CLOSING


def step_of(prompt):
    if CLOSING in prompt:
        return "all_at_once"
    if '"outliers"' in prompt:
        return "detect_outliers"
    if '"prediction"' in prompt:
        return "predict"
    return "select_models" if "neighbor|label" in prompt else "filter_models"


def models_in(prompt):
    if header := re.search(r"^neighbor\|label\|(.*)", prompt, re.MULTILINE):
        return [name for name in header[1].split("|") if name not in ("wrong", "mean error")]
    return re.findall(r"^([^|\n]+)\|", prompt, re.MULTILINE)[1:]


def follow_model(position=0):
    """Keeps every model and neighbour, and predicts what one model does."""

    def script(asked):
        prompt = asked.prompt
        match step_of(prompt):
            case "filter_models" | "select_models":
                return {"reason": "All are close.", "models": models_in(prompt)}
            case "detect_outliers":
                return {"reason": "None stands out.", "outliers": []}
            case "predict":
                values = re.findall(r"=([^,]+)", re.search(r"overall: (.*)", prompt)[1])
                return {"reason": "One model leads.", "prediction": float(values[position])}
        values = re.search(r"^target\|\?\|(.*)", prompt, re.MULTILINE)[1].split("|")
        return f"One model leads. {CLOSING} {values[position]}."

    return script
