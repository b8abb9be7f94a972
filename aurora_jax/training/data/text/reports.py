"""Model-written reports: paragraphs full of movements, figures and outlooks, none about the series' next steps."""

RULES = {
    "paragraph": (
        "<line>.|<line>.|<line>.|<line>.|<entry>; <entry>; <entry>; <entry>|<entry> <entry> <entry>|"
        "<line>. <line>.|<line>. <line>.|<line>; <line>.|<line>. <line>. <line>.|"
        "<line>. <line>. <line>.|<line>; <line>; <line>.|<line>. <line>. <line>. <line>.|"
        "<line>. <line>. <line>. <line>. <line>.|<heading>: <line>. <line>.|<heading>: <line>; <line>; <line>; <line>."
    ),
    "line": (
        "<record>|<record>|<record>|<record>|<record> <citation>|<record>, <clause>|<finding>|<finding>|"
        "<finding> <citation>|<finding>, <clause>|<event>|<event>|<event> <citation>|<outlook>|<outlook>|"
        "<aside>|<report>|"
        "<standing>|<standing>|<standing>|<standing>, <clause>|<ongoing>|<ongoing>|<ongoing>, <clause>"
    ),
    "entry": "<year>-0<digit>-1<digit>: <line>.|<year>-1<half>-2<digit>: <line>.|<month> <digit>: <line>.",
    "half": "0|1|2",
    "standing": (
        "<area> is <rank> <role> of <supply>|<area> <handles> <more> <supply> than any other <unit_of_land>|"
        "the market for <supply> <region> is <character>|<topic> is <compared> in <area> than in <area>|"
        "<agency> is responsible for <duty> and <duty>|the law allows <agency> to <purpose>|"
        "<area> has <programmes> to <purpose>, including <measure_taken>|<supply> is <cheap> <region>|"
        "<topic> depends on <topic>, which is set by <agency>|<supply> accounts for <percent> of <topic> <region>|"
        "<topic> is usually <compared> in <month> and <compared> in <month>|<topic> differs widely between regions"
    ),
    "ongoing": (
        "<topic> <region> is <moving> as <group> <face> <factor>|around the world, <topic> is <moving>|"
        "<topic> has been <moving> since <year>, and <topic> is <moving>|<area> is seeing <trend_word> <topic>|"
        "<trend_word> demand for <supply> is driving <trend_word> <topic> <region>|"
        "as of <month> <year>, <topic> <region> <moved> <past_mark> <number> for the first time since <year>|"
        "<area> is working with <agency> to <purpose>|<factor> is pushing <topic> <updown> in <area>"
    ),
    "rank": "the largest|a leading|the third biggest|a minor|an important|one of the top|a net",
    "role": "producer|exporter|consumer|importer|supplier|buyer",
    "handles": "uses|produces|sells|buys|consumes|stores",
    "more": "more|less",
    "unit_of_land": "region|nation|market",
    "character": "concentrated|competitive|large|regulated|seasonal|fragmented|sensitive to <factor>|mature",
    "duty": "collecting statistics|inspections|disaster relief|setting standards|forecasting|public safety|planning",
    "programmes": "several programmes|strict rules|a national framework|long-standing policies|limited means",
    "cheap": "cheap|expensive|affordable|scarce|plentiful|heavily taxed",
    "moving": "rising|falling|growing|shrinking|increasing|declining|changing|recovering|slowing|expanding",
    "past_mark": "above|below|past|to",
    "heading": "summary|key points|background|highlights|in brief|from the <paper>|notes for <month> <year>|<topic>",
    "record": (
        "<topic> <region> <moved> <by> <dated>|<dated>, <topic> <moved> <by>, <compared> than <baseline>|"
        "<topic> <moved> from <number> to <number> <dated>|<topic> <region> was <number> <dated>|"
        "<topic> <moved> <by> compared with <baseline>, while <topic> <moved> <by>|"
        "according to <agency>, <topic> <region> <moved> <by> <dated>|<topic> <stood> <number> <dated>, <updown> <by>|"
        "<topic> <region> <stood> its <extremum> level since <year>|<topic> <has_moved> <lately>|"
        "<topic> <region> <has_moved> <lately>, <clause>|the <extremum> <topic> on record was <number>, <dated>|"
        "<topic> is <state> <region>, with <supply> <state> and <topic> <state>|"
        "<dated>, <agency> counted <number> of <topic>, <updown> from <number> in <year>|"
        "<topic> is <number>, which is <compared> than <baseline>|the <past_change> in <topic> <dated> was <blamed>"
    ),
    "finding": (
        "<agency> <found> that <factor> <affects> <topic> <region>|<factor> <affects> <topic>|"
        "<factor> and <factor> are <adjective_general> causes of <trend_word> <topic>|"
        "<topic> is a measure of <topic>, and is used by <group> to <purpose>|"
        "<topic> varies with <factor>, <factor> and <factor>|<group> <region> <face> <factor> and <trend_word> <topic>|"
        "a <paper> by <agency> examines the link between <factor> and <topic>|"
        "<trend_word> <topic> can lead to <factor>, particularly among <group>|"
        "there is <adjective_general> concern about <factor> and its effect on <group>|"
        "<agency> provides data on <topic>, <topic> and <topic>|no information on <topic> was found for <month> <year>"
    ),
    "event": (
        "<agency> <acted> <measure_taken> <dated>|<dated>, <agency> <acted> <measure_taken> to <purpose>|"
        "<disaster> <struck> <area> <dated>, <clause>|<group> in <area> were affected by <disaster> <dated>|"
        "<agency> has set aside <number> to help <group> <purpose>|<agency> urges <group> to <purpose>|"
        "<measure_taken>, adopted in <year>, aims to <purpose>|<area> has seen <disaster> and <factor> <lately>"
    ),
    "outlook": (
        "a <year> <paper> projected that <topic> <region> would <drift> by <distant>|"
        "worldwide, <topic> is projected to <drift> <by> by <distant>|over the coming decades, <factor> may <verb_far>|"
        "<agency> had expected <topic> to <drift> in <year>|the market for <supply> could reach <number> by <distant>|"
        "in <year>, <agency> forecast <trend_word> <topic> and <trend_word> <topic> through <year>|"
        "an outlook from <month> <year> has <topic> <moving> until <year>|"
        "experts disagree on whether <topic> will rise or fall|<factor> could <verb_far> in the long run"
    ),
    "clause": (
        "<blamed>|<blamed>|with <topic> <updown> <by>|the <extremum> since <year>|although <topic> <moved>|"
        "leading to <factor>|according to <agency>|and <topic> <moved> <by>|affecting <number> of <group>|"
        "which is <compared> than <baseline>|despite <factor>|indicating <trend_word> <topic>"
    ),
    "citation": "(source: <agency>)|[<agency>, <year>]|(<paper>, <month> <year>)|[see example.org]|[source: <paper>]",
    "topic": (
        "<quantity>|<quantity>|<subject>|the price of <supply>|the price of <supply>|<supply> production|"
        "demand for <supply>|<supply> exports|imports of <supply>|<supply> inventories|the average cost of <supply>|"
        "gross domestic product|the budget deficit|the trade gap|consumer spending|employment|the jobless rate|wages|"
        "interest rates|the dollar|house prices|the poverty rate|public debt|business investment|the share of <group>|"
        "the number of <group>|life expectancy|hospital admissions|the infection rate|mortality|vaccination coverage|"
        "the number of positive tests|precipitation|the mean temperature|snow cover|soil moisture|sea level|"
        "the area in drought|ozone|fine particle pollution|carbon emissions|water quality|travel on all roads|"
        "congestion|road deaths|freight volume|airline capacity|school enrolment|crime|insured losses|relief spending|"
        "the population|tax revenue|productivity|market share|operating profit|server latency|subscriber growth"
    ),
    "supply": (
        "crude oil|natural gas|diesel|petrol|coal|electricity|wheat|maize|soybeans|beef|poultry|eggs|milk|coffee|"
        "steel|copper|timber|cars|semiconductors|medicines|fertiliser|cotton|housing|capital goods|services|feed"
    ),
    "region": "||||<place>|in <area>|in <area>|across <area>|nationwide|worldwide|in rural areas|in most states",
    "area": (
        "the United States|the U.S.|Canada|Mexico|the European Union|Japan|India|Australia|South Africa|the Midwest|"
        "California|Texas|Florida|the Northeast|the Gulf Coast|London|Chicago|the Pacific|the Great Plains|Asia|Kenya"
    ),
    "by": "||<percent>|by <percent>|by <percent>|by <number>|<how>|to <number>|by <percent> to <number>",
    "percent": "0.<digit>%|<digit>.<digit>%|<digit>.<digit> percent|<digit><digit>%|<digit><digit> per cent",
    "number": (
        "<percent>|$<digit>.<digit><digit>|$<digit><digit>.<digit> billion|<digit>.<digit> million|"
        "<digit><digit>,<digit>00|<digit><digit>.<digit> <measure>|<digit><digit><digit> <measure>|<figure>"
    ),
    "digit": "1|2|3|4|5|6|7|8|9",
    "year": "197<digit>|198<digit>|199<digit>|200<digit>|201<digit>|201<digit>|2020|2021|2022|2023|2024",
    "distant": "2030|2035|2040|2050|2100|mid-century|the end of the decade",
    "month": "January|February|March|April|May|June|July|August|September|October|November|December",
    "dated": (
        "in <year>|in <year>|in <month> <year>|in <month> <year>|in <month>|on <month> 1<digit>, <year>|<then>|"
        "in the week ending <month> 2<digit>|from <year> to <year>|in the third quarter of <year>|in fiscal <year>|"
        "during the <year> season|as of <year>-0<digit>-1<digit>|last week|this month"
    ),
    "lately": "in recent years|over the past decade|since <year>|for several months|so far this year|over time|lately",
    "has_moved": (
        "has risen|has fallen|has been increasing|has been declining|has grown rapidly|has dropped significantly|"
        "has remained high|has stayed low|has improved|has worsened|has been volatile|has widened|has narrowed"
    ),
    "baseline": "a year earlier|the previous month|the long-term average|<month> <year>|the national baseline|expected",
    "stood": "reached|stood at|totalled|averaged|hit|was estimated at|was revised to|amounted to",
    "updown": "up|down",
    "extremum": "highest|lowest|largest|smallest|second-highest|weakest|strongest",
    "state": "steady|firm|weak|mixed|light to moderate|adequate|tight|above average|below normal|elevated|low|high",
    "blamed": "due to <factor>|driven by <factor>|attributed to <factor> and <factor>|largely the result of <disaster>",
    "factor": (
        "<past_cause>|<trend_word> <topic>|<trend_word> <topic>|climate change|globalisation|automation|urbanisation|"
        "an ageing population|tariffs|monetary policy|supply chain problems|regulation|competition|seasonal factors|"
        "the financial crisis|the pandemic|income inequality|extreme weather|disease|migration|new technology|"
        "political uncertainty|a lack of funding|respiratory illness|labour shortages|land use|consumer confidence"
    ),
    "trend_word": "rising|falling|higher|lower|increased|reduced|growing|declining|record|weak|strong|unstable",
    "affects": (
        "affects|has a significant impact on|is associated with|contributes to|increases|reduces|raises|lowers|"
        "has little effect on|plays a crucial role in|puts pressure on|is a threat to|can increase|tends to depress"
    ),
    "adjective_general": "major|growing|important|widespread|serious|common|significant",
    "found": "found|reported|estimates|concluded|warned|says|showed|noted",
    "agency": (
        "<body>|the statistics office|the department of agriculture|the health authority|the weather service|"
        "the energy agency|the emergency management agency|the highway administration|the labour ministry|"
        "the environmental regulator|an industry association|a think tank|researchers|parliament|the treasury"
    ),
    "paper": "study|survey|bulletin|working paper|press release|annual review|news article|market report|fact sheet",
    "group": (
        "households|farmers|small businesses|young people|older adults|children|workers|commuters|patients|"
        "manufacturers|investors|low-income families|local governments|students|drivers|consumers|coastal communities"
    ),
    "face": "face|are struggling with|have adapted to|benefit from|are vulnerable to|complain of",
    "purpose": (
        "reduce <topic>|increase <topic>|monitor <topic>|prepare for <disaster>|recover from <disaster>|create jobs|"
        "improve safety|protect public health|cut costs|plan investment|limit <factor>|rebuild infrastructure"
    ),
    "acted": "announced|approved|proposed|introduced|extended|withdrew|reviewed|funded|issued",
    "measure_taken": (
        "a grant programme|new standards|a trade agreement|a stimulus package|an emergency declaration|a tax credit|"
        "a health advisory|a five-year plan|a monitoring network|a vaccination campaign|a toll|a subsidy|sanctions"
    ),
    "disaster": (
        "a hurricane|severe flooding|wildfires|a drought|an earthquake|a winter storm|an outbreak of bird flu|smog|"
        "an epidemic|tornadoes|a cyber attack|an oil spill|a recession|heavy rain|a war|record heat"
    ),
    "struck": "struck|hit|devastated|spread through|caused damage in|disrupted life in",
    "drift": "grow|decline|double|rise|fall|level off|recover|increase|shrink",
    "verb_far": "reshape <topic>|change how <group> live|raise or lower <topic>|become more common|pose new risks",
}
