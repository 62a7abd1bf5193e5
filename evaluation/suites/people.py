"""A table of people who do not exist, like the paper's personal data."""

import random

import polars as pl

NAME = "faker:people"
_JOBS = (
    "Accountant", "Architect", "Baker", "Carpenter", "Dentist", "Electrician", "Engineer",
    "Journalist", "Librarian", "Nurse", "Pilot", "Teacher",
)  # fmt: skip
_HOBBIES = (
    "birdwatching", "chess", "cycling", "gardening", "hiking", "knitting", "painting",
    "photography", "pottery", "sailing",
)  # fmt: skip


def people(count: int, seed: int) -> pl.DataFrame:
    """The addresses are at the domains that are reserved for examples."""
    from faker import Faker

    faker, rng = Faker("en_US"), random.Random(seed)
    faker.seed_instance(seed)
    names: dict[str, None] = {}
    while len(names) < count:
        names[f"{faker.first_name()} {faker.last_name()}"] = None
    return pl.DataFrame(
        {
            "name": name,
            "email": f"{name.lower().replace(' ', '.')}@{faker.safe_domain_name()}",
            "phone": faker.numerify("%##-555-01##"),
            "job": rng.choice(_JOBS),
            "address": f"{faker.building_number().lstrip('0') or 1} {faker.street_name()}",
            "hobby": rng.choice(_HOBBIES),
            "years_of_experience": rng.randint(2, 35),
        }
        for name in names
    )
