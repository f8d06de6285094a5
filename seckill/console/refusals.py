"""Tells an operator why a service refused.

The API's wording is for programs, which can retry with a key. An operator reads a plain sentence,
beside the field that it is about if there is one.
"""

from django import forms
from django.core.exceptions import ValidationError
from django.db import OperationalError
from django.utils.translation import gettext as _
from redis import RedisError

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing
from seckill.api.errors import as_problem

REFUSALS = (OperationalError, Problem, RedisError, SaleMissing, ValidationError)


def add_refusal(form: forms.BaseForm, error: Exception) -> None:
    if isinstance(error, ValidationError) and hasattr(error, "error_dict"):
        for name, errors in error.error_dict.items():
            form.add_error(name if name in form.fields else None, ValidationError(errors))
    elif isinstance(error, ValidationError):
        form.add_error(None, error)
    else:
        form.add_error(None, in_plain_words(error))


def in_plain_words(error: Exception) -> str:
    """Puts a refusal into words, and raises any other error again."""
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    problem = as_problem(error)
    if problem is None:
        raise error
    if str(problem) != problem.code.message:
        return str(problem)
    if problem.code is Code.KEY_REUSED:
        return _("This form was sent before with other values. Nothing more was done.")
    if problem.code is Code.NOT_FOUND:
        return _("Not found")
    return _(
        "Redis or PostgreSQL did not answer in time. This may or may not have been done, "
        "so look before you try again."
    )
