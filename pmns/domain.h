/* Generated from src/metrics by "make generate". Do not edit. */
#define IB 91
