"""The fault drill: five sources under load while processes and servers fail, then a check from outside."""
