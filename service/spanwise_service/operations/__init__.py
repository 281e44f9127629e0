"""A request on its way to a reply, whether as a call or as a job: parsed, admitted and run."""
