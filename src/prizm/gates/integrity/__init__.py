"""Test integrity: a change may not get its pass by weakening the tests, or what runs them."""
