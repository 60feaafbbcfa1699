"""The policies that our trainers learn, and the files that hold them."""
