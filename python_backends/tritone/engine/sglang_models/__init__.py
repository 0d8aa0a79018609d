"""SGLang looks for its model class here, instead of importing all of its own."""
