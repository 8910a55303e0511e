"""The features' own geometry: how it is found, how answers change it, and how it joins what they alone teach."""
