"""`ferry.export_pretrained`: from a Hugging Face checkpoint to a folder that its loaders read.

Only `entry` and `hub` may be imported without torch and transformers.
"""
