"""The model that forecasts how an event will end, and the order of the queue.

Training runs from `labels` and `features`, through `examples` and `ensemble`, to `predictor`. `bundle` stores the
result, `model_set` picks a model for each event, and `order` ranks events by their Pc and the model's chances.

In this package, "risk" is log10 of the Pc, and a "chance" is a model's probability that an event ends as a positive.
"""
