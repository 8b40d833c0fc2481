# Neither the parser nor the rewriter: the verifier shares no code with what it judges.
rowfence_module(verify USES rowfence_common rowfence_plan)
