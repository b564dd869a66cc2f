// Counter-based randomness: a value is a function of a key and an index, so nothing is stored.
#pragma once

namespace relusieve {
namespace {

// Output number `index` of the SplitMix64 generator that starts at `key`.
inline unsigned long long random_bits(unsigned long long key, unsigned long long index) {
  unsigned long long z = key + (index + 1) * 0x9e3779b97f4a7c15ull;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
  return z ^ (z >> 31);
}

// A network's key has one child for its starting weights, and one for each epoch's order.
inline unsigned long long start_key(unsigned long long key) { return random_bits(key, 0); }
inline unsigned long long epoch_key(unsigned long long key, int epoch) {
  return random_bits(key, 1ull + unsigned(epoch));
}

}  // namespace
}  // namespace relusieve
