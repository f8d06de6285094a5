"""Beat removes a rehearsal that its operator has left behind."""

from seckill.features.rehearsals.rehearsals import clean_up_rehearsals

JOBS = [(clean_up_rehearsals, 60)]
