from fluxo.notation import Notation, notation_for, notation_of

__all__ = ["Notation", "notation_for", "notation_of"]
