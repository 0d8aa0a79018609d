"""A request's sampling options over a checkpoint's defaults."""

from collections.abc import Mapping
from typing import Any

from tritone.models.prompt import Sampling
from tritone_client.request import Options

GREEDY = Sampling(temperature=0, top_k=0, top_p=1)
FIRST_CODEBOOK = "do_sample", "temperature", "top_k", "top_p"
OTHER_CODEBOOKS = "subtalker_dosample", "subtalker_temperature", "subtalker_top_k", "subtalker_top_p"


def resolve_sampling(options: Options, defaults: Mapping[str, Any]) -> tuple[Sampling, Sampling]:
    """For the first codebook and for the others. Asking for greedy output covers both, unless told otherwise."""
    given = options.model_dump(exclude_none=True)

    def resolve(fields: tuple[str, ...], samples_by_default: bool) -> Sampling:
        switch, *settings = fields
        if not given.get(switch, samples_by_default or any(field in given for field in settings)):
            return GREEDY
        temperature, top_k, top_p = (given.get(field, defaults[field]) for field in settings)
        return Sampling(temperature, max(top_k, 0), top_p)

    asked_for_greedy = options.do_sample is False or options.temperature == 0
    return (
        resolve(FIRST_CODEBOOK, defaults["do_sample"]),
        resolve(OTHER_CODEBOOKS, defaults["subtalker_dosample"] and not asked_for_greedy),
    )
