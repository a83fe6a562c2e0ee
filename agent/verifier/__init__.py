"""Has a second model check a draft, or the consent to a write, against the evidence."""
