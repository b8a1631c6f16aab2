"""Multi-label classifiers have the networks and the defaults of other classifiers."""

from typing import ClassVar

from convpipe.components.tasks.base.models import Method
from convpipe.components.tasks.classify.models import Classifiers


class Taggers(Classifiers):
    methods: ClassVar = {
        "sigmoid": Method(
            "convpipe.components.tasks.multilabel.network:Tagger",
            "convpipe.components.tasks.multilabel.objective:BinaryCrossEntropy",
        )
    }
