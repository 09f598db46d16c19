"""The agent under load and faults, held to a ledger of its own. docs/proof.md has the rules."""
