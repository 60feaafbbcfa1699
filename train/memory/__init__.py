"""The learner behind `train.recurrent`, and a picture of what it learned."""
