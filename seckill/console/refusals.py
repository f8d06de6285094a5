from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.common.errors import Code
from seckill.api.errors import as_problem


def in_plain_words(error: Exception) -> str:
    """For an operator, who has no key to retry with. Raises what is not a refusal."""
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    problem = as_problem(error)
    if problem is None:
        raise error
    if str(problem) != problem.code.message:
        return str(problem)
    if problem.code is Code.NOT_FOUND:
        return _("Not found")
    return _(
        "Redis or PostgreSQL did not answer in time. This may or may not have been done, "
        "so look before you try again."
    )
