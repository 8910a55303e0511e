"""How well spaces, embeddings, features and trees predict a table of answers."""
