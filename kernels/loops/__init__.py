"""From a loop of the user's to one that a printer only has to spell. See docs/architecture.md.

routine, bounds         the statements, and what can be said of their integers
inlining, scalarise     array statements become loops over elements
tidy, selections        what nothing needs goes, and small branches become selections
hoisting, forwarding    loads that need not be made in every step
dependence, roles       which loops have independent steps, and which of those get threads and lanes
latency                 a shorter way from one step of a serial loop to the next
lanes                   what differs from lane to lane
"""
