"""Scripts that behave as each provider documents, around a script that writes the replies.

    with LLMServer(vllm(Reader(), context=4096)) as server: ...

They count a token for every four characters.
"""

import json
from dataclasses import replace

from support.llm_server import Completion, Http, error


def tokens(asked):
    return len(asked.prompt) // 4 + 1


def limit_of(asked):
    return asked.body.get("max_tokens") or asked.body["max_completion_tokens"]


def has_system(asked):
    return asked.body["messages"][0]["role"] == "system"


def written(script, asked):
    """The script's reply, cut off at the request's limit."""
    reply = script(asked)
    text = reply if isinstance(reply, str) else json.dumps(reply)
    room = 4 * limit_of(asked)
    return Completion(text[:room], "length" if len(text) > room else "stop")


def literals(schema):
    """The property names and the allowed values of a schema."""
    if isinstance(schema, dict):
        yield from map(str, [*schema.get("properties", ()), *schema.get("enum", ())])
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from literals(part)


def openai(script, *, thinking=0, tpm=10**6, longest=100_000):
    """With `thinking` tokens for each reply, a reasoning model."""

    def answer(asked):
        body, limit = asked.body, limit_of(asked)
        if thinking and "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if thinking and "temperature" in body:
            return error(400, "Unsupported value: 'temperature' does not support 0.")
        if not thinking and "reasoning_effort" in body:
            return error(400, "Unrecognized request argument supplied: reasoning_effort")
        if limit > longest:
            most = f"This model supports at most {longest} completion tokens"
            return error(400, f"max_tokens is too large: {limit}. {most}.")
        if any('"' in text or "\n" in text for text in literals(asked.schema)):
            reason = '" is not allowed in string literals for structured outputs (strict=true).'
            return error(400, f"Invalid schema for response_format '{asked.step}': {reason}")
        if (requested := tokens(asked) + limit) > tpm:
            counts = f"on tokens per min (TPM): Limit {tpm}, Requested {requested}."
            return error(429, f"Request too large for gpt {counts}", "rate_limit_exceeded")
        spent = thinking // 20 if body.get("reasoning_effort") == "low" else thinking
        if spent >= limit:
            return Completion("", "length", (tokens(asked), limit))
        return written(script, asked)

    return answer


def azure(script, key, *, filtered="\0"):
    def answer(asked):
        if "api-version" not in asked.query:
            return error(404, "Resource not found", "404")
        if asked.headers.get("api-key") != key:
            return error(401, "Access denied due to invalid subscription key.", "401")
        if filtered in asked.prompt:
            return error(400, "The prompt triggered the management policy.", "content_filter")
        return written(script, asked)

    return answer


def deepseek(script, *, thinking=0):
    """It takes no schema, thinks apart from the text, and is short of resources once."""
    short = [Completion('{"ro', "insufficient_system_resource")]

    def answer(asked):
        if asked.schema:
            return error(400, "This response_format type is unavailable now")
        if limit_of(asked) > 8192:
            return error(400, "Invalid value, the valid range of max_tokens is [1, 8192]")
        if thinking >= limit_of(asked):
            return Completion('{"ro', "length", message={"reasoning_content": "hm " * thinking})
        return short.pop() if short else written(script, asked)

    return answer


def openrouter(script, *, flagged="\0"):
    """Its spending in flight is full once, and then its upstream fails once within a reply."""
    passing = [
        Completion('{"rows": []}', "error"),
        error(402, "Insufficient credits for requests in flight", 402, {"Retry-After": "0"}),
    ]

    def answer(asked):
        if flagged in asked.prompt:
            metadata = {"reasons": ["violence"], "flagged_input": "invalid api key"}
            said = {"code": 403, "message": "This model requires moderation.", "metadata": metadata}
            return Http(403, json.dumps({"error": said}))
        return passing.pop() if passing else written(script, asked)

    return answer


VLLM_WORDINGS = (
    "This model's maximum context length is {context} tokens. However, you requested {total} "
    "tokens ({prompt} in the messages, {limit} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context "
    "length is {context} tokens and your request has {prompt} input tokens.",
    "This model's maximum context length is {context} tokens.",
    "The request is above the maximum model length.",
    "max_tokens={limit} cannot be greater than max_model_len=max_total_tokens={context}. Please "
    "request fewer output tokens.",
)


def vllm(script, *, context=4096, wording=VLLM_WORDINGS[0], system_role=True):
    def refusal(message):
        return Http(400, json.dumps({"object": "error", "message": message, "code": 400}))

    def answer(asked):
        prompt, limit = tokens(asked), limit_of(asked)
        if has_system(asked) and not system_role:
            return refusal("System role not supported")
        if (total := prompt + limit) > context:
            return refusal(wording.format(context=context, total=total, prompt=prompt, limit=limit))
        return written(script, asked)

    return answer


def ollama(script, *, context=4096, kept=None, fingerprint="fp_ollama"):
    """It keeps the end of a prompt that is too long, and answers as if that were all."""

    def answer(asked):
        *earlier, last = asked.body["messages"]
        counted = tokens(asked) if tokens(asked) <= context else kept or context
        if tokens(asked) > context:
            end = last | {"content": "Text: " + last["content"][-2 * context :]}
            asked = replace(asked, body=asked.body | {"messages": [*earlier, end]})
        reply = written(script, asked)
        return replace(reply, usage=(counted, len(reply.text) // 4), fingerprint=fingerprint)

    return answer


def llama_cpp(script, *, context=4096):
    def answer(asked):
        if (prompt := tokens(asked)) >= context:
            said = {"code": 400, "message": "the request exceeds the available context size"}
            counts = {"n_prompt_tokens": prompt, "n_ctx": context}
            return Http(400, json.dumps({"error": said | counts}))
        room = min(limit_of(asked), context - prompt)
        return written(script, replace(asked, body=asked.body | {"max_tokens": room}))

    return answer


def gemini(script, *, thinking):
    """Its thinking shows only in the total."""

    def answer(asked):
        spent, limit = tokens(asked), limit_of(asked)
        if thinking < limit:
            return written(script, asked)
        choice = {"index": 0, "finish_reason": "length"}
        choice["message"] = {"role": "assistant", "content": '{"rows": [{"name": "Ada'}
        usage = {"prompt_tokens": spent, "completion_tokens": 7, "total_tokens": spent + limit}
        return Http(200, json.dumps({"choices": [choice], "usage": usage}))

    return answer


def groq(script, *, thinking=0):
    """A reply that is cut off or invalid comes as an error. Its first whole one is invalid."""
    invalid = ['{"rows": 7}']

    def answer(asked):
        cut = "max completion tokens reached before generating a valid document"
        if failed := cut if thinking >= limit_of(asked) else invalid and invalid.pop():
            said = {"message": "Failed to generate JSON.", "code": "json_validate_failed"}
            return Http(400, json.dumps({"error": said | {"failed_generation": failed}}))
        return written(script, asked)

    return answer
