// A part of a reduction that is too long for one block.
template <class Identity, class Term, class Combine, class Finish>
DEVICE void long_reduction(const Part& part, idx length, const Identity& identity, const Term& term, const Combine& combine, const Finish& finish) {
  typedef typename decltype(identity())::Element T;
  const Team team = task_team();
  const auto both = [&](T a, T b) { return combine({a, b}).at[0]; };
  const idx steps = (length + 255) / 256, end = least(256 * part.to(steps), length);
  T result = identity().at[0];
#pragma unroll 4
  for (idx i = 256 * part.from(steps) + team.member; i < end; i += 256) result = both(result, term(i).at[0]);
  result = team.fold(result, both);

  if (part.count > 1) {
    if (team.member == 0) *part.partial<T>(part.number()) = result;
    if (!part.is_last(team)) return;
    result = identity().at[0];
    for (idx p = team.member; p < part.count; p += 256) result = both(result, *part.partial<T>(p));
    result = team.fold(result, both);
  }
  if (team.member == 0) finish({result});
}
