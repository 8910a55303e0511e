"""TripletBoost: classification from triplets (Perrot and von Luxburg, 2019)."""
