"""The body of every error: RFC 9457."""

from pydantic import BaseModel, Field


class ProblemFault(BaseModel):
    field: str = Field(description="Its place in the request, such as `data.intervals[3][1]`.")
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: branch on this.")
    detail: str = Field(description="What is wrong, where, and what to do about it.")
    errors: list[ProblemFault] = Field(default=[], description="The first 20 faults at most.")
