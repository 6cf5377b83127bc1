"""Which steps of a reference are stated in the kernel's dtype, and not in the wider one that they ran in."""

import torch

from roundoff._pytest.dtypes import is_rounded
from roundoff._pytest.history import Content, descendants
from roundoff._pytest.inputs import Computation

_LONGEST_SUM = 4  # of terms added one by one; more are a running sum


def step_dtypes(
    computation: Computation, dtype: torch.dtype, with_sums: bool = False
) -> dict[Content, torch.dtype]:
    """The finest dtype of each step, for a kernel that works in `dtype`.

    What no narrow input reaches, such as a table of angles, stays in float32, as running sums do.
    """
    casts = (c for c in computation.other if c.dtype == dtype and c.name in ("_to_copy", "copy"))
    converted = {source for cast in casts for source in cast.sources()}
    rounded = {content for content in computation.inputs if is_rounded(content.dtype)}
    narrow = {content for content in rounded if content.dtype == dtype or content in converted}
    reached = descendants(narrow or rounded or set(computation.inputs), computation.contents)
    if not with_sums:
        reached -= _running_sums(computation.contents)
    wide = torch.promote_types(dtype, torch.float32)
    return {content: dtype if content in reached else wide for content in computation.contents}


def _running_sums(contents: list[Content]) -> set[Content]:
    terms: dict[Content, int] = {}
    for content in contents:
        if content.name in ("add", "addcmul", "addmm"):
            terms[content] = 1 + max((terms.get(source, 1) for source in content.sources()), default=0)
    return {content for content, count in terms.items() if count > _LONGEST_SUM}
