/*
 * The nodes that parse analysis makes for a query, and their fields, in PostgreSQL 13 to 18. Each
 * was read for what it can run and what it can reach. A later server may add one that does either,
 * so anything that is not here is rejected. Each field's name is followed by a space.
 */
#pragma once

#define OPERATOR_FIELDS "opno opfuncid opresulttype opretset opcollid inputcollid args location "

#define NODES(X)                                                                                   \
    X(VAR, "varno varattno vartype vartypmod varcollid varnullingrels varlevelsup "                \
           "varreturningtype varnosyn varattnosyn location ")                                      \
    X(CONST,                                                                                       \
      "consttype consttypmod constcollid constlen constbyval constisnull location constvalue ")    \
    X(TARGETENTRY, "expr resno resname ressortgroupref resorigtbl resorigcol resjunk ")            \
    X(OPEXPR, OPERATOR_FIELDS)                                                                     \
    X(ALIAS, "aliasname colnames ")                                                                \
    X(QUERY,                                                                                       \
      "commandType querySource canSetTag utilityStmt resultRelation hasAggs hasWindowFuncs "       \
      "hasTargetSRFs hasSubLinks hasDistinctOn hasRecursive hasModifyingCTE hasForUpdate "         \
      "hasRowSecurity hasGroupRTE isReturn cteList rtable rteperminfos jointree mergeActionList "  \
      "mergeUseOuterJoin mergeTargetRelation mergeJoinCondition targetList override onConflict "   \
      "returningOldAlias returningNewAlias returningList groupClause groupDistinct groupingSets "  \
      "havingQual windowClause distinctClause sortClause limitOffset limitCount limitOption "      \
      "rowMarks setOperations constraintDeps withCheckOptions stmt_location stmt_len ")            \
    X(RANGETBLENTRY,                                                                               \
      "alias eref rtekind relid inh relkind rellockmode perminfoindex tablesample subquery "       \
      "security_barrier jointype joinmergedcols joinaliasvars joinleftcols joinrightcols "         \
      "join_using_alias functions funcordinality tablefunc values_lists ctename ctelevelsup "      \
      "self_reference coltypes coltypmods colcollations groupexprs lateral inFromCl "              \
      "requiredPerms checkAsUser selectedCols insertedCols updatedCols extraUpdatedCols "          \
      "securityQuals ")                                                                            \
    X(RTEPERMISSIONINFO,                                                                           \
      "relid inh requiredPerms checkAsUser selectedCols insertedCols updatedCols ")                \
    X(RANGETBLREF, "rtindex ")                                                                     \
    X(FROMEXPR, "fromlist quals ")                                                                 \
    X(JOINEXPR, "jointype isNatural larg rarg usingClause join_using_alias quals alias rtindex ")  \
    X(FUNCEXPR, "funcid funcresulttype funcretset funcvariadic funcformat funccollid inputcollid " \
                "args location ")                                                                  \
    X(BOOLEXPR, "boolop args location ")                                                           \
    X(PARAM, "paramkind paramid paramtype paramtypmod paramcollid location ")                      \
    X(AGGREF, "aggfnoid aggtype aggcollid inputcollid aggtranstype aggargtypes aggdirectargs "     \
              "args aggorder aggdistinct aggfilter aggstar aggvariadic aggkind aggpresorted "      \
              "agglevelsup aggsplit aggno aggtransno location ")                                   \
    X(WINDOWFUNC, "winfnoid wintype wincollid inputcollid args aggfilter runCondition winref "     \
                  "winstar winagg location ")                                                      \
    X(GROUPINGFUNC, "args refs cols agglevelsup location ")                                        \
    X(MERGESUPPORTFUNC, "msftype msfcollid location ")                                             \
    X(SUBSCRIPTINGREF, "refcontainertype refelemtype refrestype reftypmod refcollid "              \
                       "refupperindexpr reflowerindexpr refexpr refassgnexpr ")                    \
    X(NAMEDARGEXPR, "arg name argnumber location ")                                                \
    X(DISTINCTEXPR, OPERATOR_FIELDS)                                                               \
    X(NULLIFEXPR, OPERATOR_FIELDS)                                                                 \
    X(SCALARARRAYOPEXPR, "opno opfuncid hashfuncid negfuncid useOr inputcollid args location ")    \
    X(SUBLINK, "subLinkType subLinkId testexpr operName subselect location ")                      \
    X(FIELDSELECT, "arg fieldnum resulttype resulttypmod resultcollid ")                           \
    X(FIELDSTORE, "arg newvals fieldnums resulttype ")                                             \
    X(RELABELTYPE, "arg resulttype resulttypmod resultcollid relabelformat location ")             \
    X(COERCEVIAIO, "arg resulttype resultcollid coerceformat location ")                           \
    X(ARRAYCOERCEEXPR, "arg elemexpr resulttype resulttypmod resultcollid coerceformat location ") \
    X(CONVERTROWTYPEEXPR, "arg resulttype convertformat location ")                                \
    X(COERCETODOMAIN, "arg resulttype resulttypmod resultcollid coercionformat location ")         \
    X(COLLATEEXPR, "arg collOid collation location ")                                              \
    X(CASEEXPR, "casetype casecollid arg args defresult location ")                                \
    X(CASEWHEN, "expr result location ")                                                           \
    X(CASETESTEXPR, "typeId typeMod collation ")                                                   \
    X(ARRAYEXPR,                                                                                   \
      "array_typeid array_collid element_typeid elements multidims list_start list_end location ") \
    X(ROWEXPR, "args row_typeid row_format colnames location ")                                    \
    X(ROWCOMPAREEXPR, "rctype cmptype opnos opfamilies inputcollids largs rargs ")                 \
    X(COALESCEEXPR, "coalescetype coalescecollid args location ")                                  \
    X(MINMAXEXPR, "minmaxtype minmaxcollid inputcollid op args location ")                         \
    X(SQLVALUEFUNCTION, "op type typmod location ")                                                \
    X(NULLTEST, "arg nulltesttype argisrow location ")                                             \
    X(BOOLEANTEST, "arg booltesttype location ")                                                   \
    X(SETTODEFAULT, "typeId typeMod collation location ")                                          \
    X(CURRENTOFEXPR, "cvarno cursor_name cursor_param ")                                           \
    X(XMLEXPR, "op name named_args arg_names args xmloption indent type typmod location ")         \
    X(SORTGROUPCLAUSE, "tleSortGroupRef eqop sortop reverse_sort nulls_first hashable ")           \
    X(GROUPINGSET, "kind content location ")                                                       \
    X(WINDOWCLAUSE, "name refname partitionClause orderClause frameOptions startOffset endOffset " \
                    "runCondition startInRangeFunc endInRangeFunc inRangeColl inRangeAsc "         \
                    "inRangeNullsFirst winref copiedOrder ")                                       \
    X(ROWMARKCLAUSE, "rti strength waitPolicy pushedDown ")                                        \
    X(COMMONTABLEEXPR,                                                                             \
      "ctename aliascolnames ctematerialized ctequery search_clause cycle_clause location "        \
      "cterecursive cterefcount ctecolnames ctecoltypes ctecoltypmods ctecolcollations ")          \
    X(CTESEARCHCLAUSE, "search_col_list search_breadth_first search_seq_column location ")         \
    X(CTECYCLECLAUSE,                                                                              \
      "cycle_col_list cycle_mark_column cycle_mark_value cycle_mark_default cycle_path_column "    \
      "location cycle_mark_type cycle_mark_typmod cycle_mark_collation cycle_mark_neop ")          \
    X(SETOPERATIONSTMT, "op all larg rarg colTypes colTypmods colCollations groupClauses ")        \
    X(RANGETBLFUNCTION, "funcexpr funccolcount funccolnames funccoltypes funccoltypmods "          \
                        "funccolcollations funcparams ")                                           \
    X(TABLESAMPLECLAUSE, "tsmhandler args repeatable ")                                            \
    X(TABLEFUNC,                                                                                   \
      "functype ns_uris ns_names docexpr rowexpr colnames coltypes coltypmods colcollations "      \
      "colexprs coldefexprs colvalexprs passingvalexprs notnulls plan ordinalitycol location ")    \
    X(ONCONFLICTEXPR, "action arbiterElems arbiterWhere constraint onConflictSet onConflictWhere " \
                      "exclRelIndex exclRelTlist ")                                                \
    X(INFERENCEELEM, "expr infercollid inferopclass ")                                             \
    X(MERGEACTION, "matched matchKind commandType override qual targetList updateColnos ")         \
    X(JSONFORMAT, "format_type encoding location ")                                                \
    X(JSONRETURNING, "format typid typmod ")                                                       \
    X(JSONVALUEEXPR, "raw_expr formatted_expr format ")                                            \
    X(JSONCONSTRUCTOREXPR, "type args func coercion returning absent_on_null unique location ")    \
    X(JSONISPREDICATE, "expr format item_type unique_keys location ")                              \
    X(JSONBEHAVIOR, "btype expr coerce location ")                                                 \
    X(JSONEXPR, "op column_name formatted_expr format path_spec returning passing_names "          \
                "passing_values on_empty on_error use_io_coercion use_json_coercion wrapper "      \
                "omit_quotes collation location ")                                                 \
    X(JSONTABLEPATH, "value name ")                                                                \
    X(JSONTABLEPATHSCAN, "path errorOnError child colMin colMax ")                                 \
    X(JSONTABLESIBLINGJOIN, "lplan rplan ")

/* The fields that the verifier looks at. */
// clang-format off
#define FIELDS(X) \
    X(action) X(aggdistinct) X(aggfilter) X(aggfnoid) X(agglevelsup) X(aggorder) X(aggtype) X(alias) \
    X(arbiterElems) X(arbiterWhere) X(arg) X(argisrow) X(args) X(array_typeid) X(boolop) \
    X(booltesttype) X(casetype) X(coalescetype) X(coerceformat) X(collation) X(collOid) \
    X(colnames) X(colTypes) X(coltypes) X(commandType) X(constisnull) X(constraint) X(consttype) \
    X(consttypmod) X(constvalue) X(ctelevelsup) X(cteList) X(ctematerialized) X(ctename) \
    X(ctequery) X(cterecursive) X(cterefcount) X(cycle_clause) X(cycle_mark_neop) X(defresult) \
    X(distinctClause) X(elements) X(elemexpr) X(endOffset) X(eqop) X(eref) X(exclRelIndex) X(expr) \
    X(fromlist) X(funccoltypes) X(funcexpr) X(funcformat) X(funcid) X(funcordinality) \
    X(funcresulttype) X(functions) X(groupClause) X(groupClauses) X(groupexprs) X(groupingSets) \
    X(hasAggs) X(hasDistinctOn) X(hasModifyingCTE) X(hasTargetSRFs) X(hasWindowFuncs) X(havingQual) \
    X(inh) X(inputcollid) X(inputcollids) X(joinaliasvars) X(jointree) X(jointype) X(larg) X(largs) \
    X(limitCount) X(limitOffset) X(limitOption) X(list_end) X(list_start) X(location) X(matchKind) \
    X(mergeActionList) X(mergeJoinCondition) X(minmaxtype) X(msftype) X(multidims) \
    X(nulltesttype) X(onConflict) X(onConflictSet) X(onConflictWhere) X(op) X(opfuncid) X(opno) \
    X(opnos) X(opresulttype) X(override) X(paramid) X(paramkind) X(paramtype) X(qual) X(quals) \
    X(rarg) X(rargs) X(refassgnexpr) X(refcontainertype) X(refelemtype) X(refexpr) \
    X(reflowerindexpr) X(refrestype) X(reftypmod) X(relabelformat) X(relid) X(repeatable) \
    X(resjunk) X(resname) X(resno) X(ressortgroupref) X(result) X(resultRelation) X(resulttype) \
    X(resulttypmod) X(returningList) X(row_typeid) X(rowMarks) X(rtable) X(rtekind) \
    X(rteperminfos) X(rti) X(rtindex) X(setOperations) X(sortClause) X(startOffset) X(stmt_len) \
    X(stmt_location) X(strength) X(subLinkId) X(subLinkType) X(subquery) X(subselect) \
    X(tablefunc) X(tablesample) X(targetList) X(testexpr) X(tsmhandler) X(type) X(typeId) \
    X(typid) X(typmod) X(utilityStmt) X(values_lists) X(varattno) X(varattnosyn) X(varcollid) \
    X(varlevelsup) X(varno) X(varnosyn) X(varnullingrels) X(varreturningtype) X(vartype) \
    X(vartypmod) X(windowClause) X(winfnoid) X(wintype)
// clang-format on

/* The values of the server's enums, which are the same in all of these versions. */
enum {
    LIMIT_WITH_TIES = 1
};
enum {
    CMD_SELECT = 1,
    CMD_UPDATE,
    CMD_INSERT,
    CMD_DELETE,
    CMD_MERGE
};
enum {
    RTE_RELATION,
    RTE_SUBQUERY,
    RTE_JOIN,
    RTE_FUNCTION,
    RTE_TABLEFUNC,
    RTE_VALUES,
    RTE_CTE,
    RTE_GROUP = 9
};
enum {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_FULL,
    JOIN_RIGHT
};
enum {
    EXISTS_SUBLINK,
    ANY_SUBLINK = 2,
    EXPR_SUBLINK = 4,
    ARRAY_SUBLINK = 6
};
enum {
    COERCE_EXPLICIT_CAST = 1,
    COERCE_IMPLICIT_CAST
};
enum {
    PARAM_SUBLINK = 2,
    CTE_MATERIALIZED = 1,
    IS_NULL = 0,
    IS_NOT_NULL = 1,
    IS_TRUE = 0,
    IS_NOT_TRUE = 1,
    IS_FALSE = 2,
    PARAM_MULTIEXPR = 3,
    SETOP_UNION = 1,
    SETOP_EXCEPT = 3,
    OVERRIDING_USER_VALUE = 1,
    ONCONFLICT_NOTHING = 1,
    MERGE_NOT_MATCHED_BY_SOURCE = 1,
    LOCK_KEY_SHARE = 1,
    OID_EQUALS = 607,
    CTID_COLUMN = -1,
    TABLEOID_COLUMN = -6
};
