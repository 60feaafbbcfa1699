"""`python -m train.memory`: a picture of the count that a policy keeps."""
