"""Model-written clauses with their labels: the tagger's training data.

A rule lists alternatives, separated by |. <name> is another rule, and {s ...}, {o ...}, {n ...} and {t ...} mark the
subject, someone else who owns it, the size and the time. A mood swaps a few rules, so the same frames give an
announcement, its denial, a guess and a report of the past.
"""

import functools
import random
import re
from typing import NamedTuple

import subjects

TIME = {
    "weekday": "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday|Monday|Friday|Mon|Tue|Wed|Thu|Fri|Sat",
    "month": "January|February|March|April|May|June|July|August|September|October|November|December|Jan|Oct|Dec|Sept",
    "count": "two|three|four|five|six|seven|eight|ten|twelve|2|3|4|5|6|7|10|12|14|24|30|36|48|a few|a couple of"
    "|several|nine|eleven|fourteen|fifteen|twenty|thirty|8|9|15|20|21|72|two and a half",
    "units": "days|days|days|weeks|weeks|hours|hours|months|steps|quarters|years|periods|working days|minutes|nights",
    "unit": "day|week|week|month|quarter|year|hour|weekend|fortnight",
    "span": "<count> <units>|<count> <units>|<count> <units>|a <unit>|one <unit>|the next <count> <units>"
    "|a whole <unit>|a <unit> and a half|the coming <count> <units>|the following <count> <units>"
    "|the first <count> <units>|a single day",
    "date": "<day> <month>|<month> <day>|the <day>th|the <day>th of <month>|<month> <day>th|<year>-0<digit>-1<digit>"
    "|<month> <day>, <year>|<day> <month> <year>|<weekday> <day> <month>|<month> 1st|<digit>/<day>|<day> <month>"
    "|<month> <day>|<digit>/<day>/<year>|<day>.0<digit>.<year>|<weekday>, <month> <day>|the 2nd|<month> 23rd"
    "|<weekday> the <day>th",
    "clock": "<digit> am|<digit>pm|<digit> pm|1<digit>:00|0<digit>:30|noon|midnight|<digit> o'clock",
    "point": "tomorrow|tomorrow|<weekday>|<weekday>|next <weekday>|<date>|<date>|next week|next month|<month>"
    "|<clock>|tmrw|the day after tomorrow|today|<clock> tomorrow|<weekday> <part>|the weekend|day <digit>"
    "|step <digit>|<month> <year>|the end of the <unit>|the start of <month>|next year|tonight|mid-<month>"
    "|the end of <month>|early <month>|the week commencing <date>|this <weekday>|now|the middle of <month>|next wk"
    "|the <day>th",
    "part": "morning|afternoon|evening|night",
    "on": "tomorrow|tomorrow|tomorrow|next week|next week|next month|on <weekday>|on <weekday>|on <date>|this <unit>"
    "|next <unit>|next <weekday>|this <weekday>|<weekday>|in <month>|today|tonight|tomorrow <part>|this <part>"
    "|all <unit>|on <weekday> and <weekday>|over the weekend|the day after tomorrow|all day tomorrow"
    "|all of next week|in Q<digit>|during <month>|in the coming <units>|over the next <count> <units>"
    "|in the next <count> <units>|this coming <unit>|throughout <month>|tomorrow only|the week after next|in <year>"
    "|in the week ahead|at <clock>|for tomorrow|during the first <count> <units>|on the <ordinal> day"
    "|today and tomorrow|in <month> and <month>|by <point>|<rare_time>|tmrw|on <weekday>|on <weekday>|on <date>"
    "|on <date>|on <date>|on <weekday> next week|on days <digit> to <day>|in the first half of <month>"
    "|in the last week of <month>|in late <month>|in the week of <date>|this weekend|next weekend"
    "|during the <ordinal> week|on <weekday> and on <weekday>|on <weekday>, <weekday> and <weekday>|every <weekday>"
    "|on weekends|on <weekday>s|on weekdays|in the short term|in the near future|on <date> and <date>"
    "|for the week ahead|the week after|at steps <digit>-<day>|that day|on that day|during this period|that week"
    "|on those days|next wk|for the month of <month>|for the whole of next <unit>|over the forecast horizon"
    "|in the days ahead|this <weekday> only|next weekend",
    "ordinal": "first|second|third|fifth",
    "rare_time": "at Easter|at Christmas|in the long run|eventually|one day|over the summer|this winter"
    "|in the spring|over the next decade|by mid-century|on Christmas Day|later this year|in the long term"
    "|in the long term|in the future|over time|in the years to come|by <year>|through <year>",
    "from": "from <point>|from <point>|starting <point>|starting on <weekday>|beginning <point>|as of <point>"
    "|in <span>|from <point> on|from <point> onwards|starting in <span>|after <span>|<count> <units> from now"
    "|from now on|soon|in <count> <units>' time|with effect from <point>|effective <point>|after <point>|immediately"
    "|starting from <point>|going forward|shortly|commencing <point>|beginning in <span>|come <weekday>|right away"
    "|thereafter|a week from today|from <date>|from <weekday>|starting <weekday>|from then on|within <span>"
    "|from <point> forward|after the first <unit>|beginning on <date>|starting on <date>|<count> <units> later"
    "|a <unit> later|by <point>|from then|at the start of next <unit>|from here on|from day <digit>",
    "for": "for <span>|for <span>|for <span>|until <point>|through <point>|till <point>|for the rest of the <unit>"
    "|until further notice|for just <span>|for about <span>|lasting <span>|for a period of <span>|permanently"
    "|over <span>|during <span>|up to and including <point>|for the remainder of the <unit>|for good|indefinitely"
    "|for the foreseeable future|for roughly <span>|for approximately <span>|for at least <span>"
    "|for the entire <unit>|for the duration of <month>|for <count> consecutive <units>",
    "when": "<on>|<on>|<on>|<on>|<from>|<from>|<for>|<from> <for>|<for> <from>|<for>, <from>|<from>, <for>"
    "|from <point> to <point>|between <point> and <point>|<weekday> to <weekday>|<day>-<day> <month>"
    "|from <clock> to <clock> tomorrow|<weekday> through <weekday>|<on>|<on>|<from> and lasting <span>"
    "|<from> and ending <point>|<month> <day>-<day>|from <day> to <day> <month>|from <point> until <point>"
    "|on <date> for <span>|permanently on <date>|<from> and continuing <for>|<from> and running <for>"
    "|between day <digit> and day <day>|<point> until <point>",
    "past": "yesterday|last week|last month|last year|<count> <units> ago|in <year>|last <weekday>|since <month>"
    "|over the past <count> <units>|earlier this year|recently|in the previous quarter|from <year> to <year>"
    "|last weekend|last night|this time last year|in <month> <year>|so far|during the last <unit>|back in <month>"
    "|over the last <count> <units>",
    "t": "{t <when>}|{t <when>}|{t <plain_time>}",
    "plain_time": "tomorrow|next week|next month|on <weekday>|on <weekday>|on <date>|from <weekday>|from <date>"
    "|for <count> days|in <count> days|for <count> weeks|this weekend|until <weekday>|for the next <count> days",
}
SIZE = {
    "percent": "<number>%|<number>%|<number>%|<number>%|<number> percent|<number> per cent|<number> %"
    "|<spelled> percent|<spelled> per cent|<digit>.<digit>%|<number>-<number>%|<number> to <number> percent"
    "|<number> pct|<number>% to <number>%|<number>%|<number>%",
    "spelled": "five|ten|fifteen|twenty|twenty-five|thirty|forty|fifty|eight|twelve|sixty|thirty five|one hundred"
    "|six|seven|nine|eighteen|forty-five|seventy",
    "fraction": "half|a half|a third|a quarter|a fifth|a tenth|two thirds|one third|three quarters|one-fifth",
    "about": "|||||||about|around|roughly|some|approximately|nearly|almost|at least|up to|more than|an estimated|~"
    "|like|close to|as much as|a good|a further|||||approx|circa|maybe|something like|just over|just under|a full"
    "|an extra|as little as",
    "absolute": "<number> units|$<number> million|<number>00|<digit> degrees|<number>,000|<digit> percentage points"
    "|<number> cents|<number> MW|<digit>.<digit> billion",
    "amount": "<about> {n <percent>}|<about> {n <percent>}|<about> {n <percent>}|<about> {n <percent>}|{n <fraction>}",
    "by": "by <amount>|by <amount>|by <amount>|by <amount>|<about> {n <percent>}|<about> {n <percent>}"
    "|by <about> {n <absolute>}|{n to <target>}|by <amount> <against>|by between {n <number> and <percent>}"
    "|by <amount> to <absolute>|by <amount> (from <number>0 to <number>0)|by <amount> <against>|by <amount>",
    "target": "<absolute>|<percent> of normal|<fraction> of the usual level|<percent>|<percent> of its usual level",
    "against": "compared with last week|on this week|from today's level|versus normal|relative to the baseline"
    "|above what we planned|year on year|compared to usual|over current levels|a month|on average|against plan"
    "|from the usual level|vs baseline|relative to what it would have been|compared with a normal week|or so|or more"
    "|in total|from current levels",
    "than": "||||than usual|than normal|than now|than last week|than today|than expected|than forecast|than planned"
    "|than we had <guessed>|than it would otherwise be|than in a typical week|than the baseline|than we <guessed>"
    "|than the model says|than at present",
    "guessed": "planned|thought|assumed|budgeted|forecast|pencilled in|expected|hoped|estimated",
}
UP = {
    "verb": "rise|rise|rise|increase|increase|increase|grow|go up|climb|pick up|improve|expand|strengthen|gain"
    "|move up|rebound|step up|exceed the norm|beat the forecast|outperform|top the usual level|head north"
    "|head higher|trend upward|ramp up|swell|advance|lift|build|get busier|move higher|shift up|mount|rise|increase"
    "|go up|appreciate|accelerate|escalate|perk up|heat up|bounce|be on the rise|scale up|trend higher|turn up"
    "|get a boost|intensify|rally|outpace the norm|get better|increase in number|benefit|push higher|rise|grow"
    "|increase|go north|pick up pace|get a lift|be lifted|be bolstered|see growth|scale new heights|flourish|thrive"
    "|gather pace|firm up|move upward|be on the up",
    "sharp_verb": "surge|soar|jump|spike|skyrocket|shoot up|explode|boom|leap|rocket|take off|go through the roof"
    "|balloon|take flight|mushroom|go sky-high|hit the roof|go ballistic|hit record highs|blow up|go wild"
    "|break all records|sky rocket",
    "slight_verb": "edge up|inch up|tick up|creep up|nudge up|edge higher|drift up|firm",
    "push": "raise|increase|boost|lift|push up|drive up|grow|expand|bump up|hike|improve|put up|ramp up|scale up"
    "|raise|increase|boost|enhance|bolster|inflate|swell|stimulate|spur|elevate|jack up|step up|pump up|adjust up"
    "|revise up|mark up",
    "noun": "rise|increase|increase|growth|uplift|gain|boost|upturn|lift|bump|improvement|pickup|upswing|hike"
    "|rebound|rise|increase|step up|upward shift|upside|expansion|climb|bounce|upward adjustment|influx|run-up"
    "|level shift up|improvement|acceleration|surplus|hike|markup|upward step",
    "sharp_noun": "surge|spike|jump|boom|leap|explosion|rush|flood|peak|wave|stampede|upsurge|bonanza|avalanche"
    "|tsunami|deluge|frenzy",
    "slight_noun": "uptick",
    "higher": "higher|higher|up|up|greater|stronger|above normal|above average|larger|busier|better"
    "|above the usual level|higher|up|heavier|bigger|more|hot|firmer|brisker|healthier|in the plus|elevated|ahead"
    "|livelier|fuller",
    "high": "high|strong|elevated|heavy|busy|brisk|packed|hectic|booming|buoyant|robust|crowded|rammed|excellent"
    "|bumper|huge|manic|lively|record|record-breaking|exceptional|above-average",
    "more": "more|more|higher|extra|additional|increased|stronger|greater|rising",
    "sign": "+|+|up |↑ |plus |+",
    "multiply": "double|double|triple|quadruple|treble",
    "times": "twice|double|three times|<digit> times|triple|<digit>x|1.5 times|one and a half times"
    "|two and a half times|twice",
    "multiple": "twofold|threefold|tenfold|<digit>-fold|by a factor of <count>|<digit>x",
    "doubling": "doubling|tripling",
    "gain": "gain|win|attract|pick up|add",
    "give_us": "bring us|win us|give us|bring in|earn us|generate|deliver|yield",
    "adding": "add # to|put # on|add # on top of|add # to|tack # onto|contribute # to",
    "above": "above|over|ahead of|higher than|more than|in excess of|north of|up on",
    "up": "up|higher",
    "draw": "bring|bring in|draw|attract|generate|mean|deliver|result in|produce|send us|pull in",
    "factor": "1.<digit>|1.<digit>5|2|3",
    "beat": "beat|exceed|top|surpass|overshoot|outstrip",
    "good": "good|great|a boon|good news",
    "share": "1<digit>0%|1<digit>5 percent|150%",
    "arrive": "be added|be gained|come on top",
    "trend": "growth|upside|uplift",
}
DOWN = {
    "verb": "fall|fall|fall|drop|drop|decrease|decrease|decline|go down|shrink|weaken|contract|slow|slide|sink"
    "|come down|miss the forecast|fall short|undershoot|underperform|trail the norm|head south|diminish|dwindle"
    "|drop off|fall off|slow down|head lower|trend downward|suffer|lose|reduce|recede|taper off|retreat|get quieter"
    "|take a hit|dip|wane|fall|drop|decrease|go down|tail off|deteriorate|worsen|erode|lessen|subside|falter"
    "|head downhill|be on the decline|thin out|die down|fade|abate|ebb|pull back|go backwards|get worse|ease off"
    "|take a knock|fall back|shift down|scale down|move lower|lag|fall|decline|drop|go south|lose ground|be hit"
    "|be hurt|be dented|struggle|be squeezed|come off|stall|flag|wither|move downward|give way|cool off|slacken"
    "|drop away",
    "sharp_verb": "plunge|plummet|collapse|crash|tumble|slump|tank|nosedive|dive|crater|fall off a cliff|dry up"
    "|go through the floor|evaporate|take a nosedive|hit rock bottom|implode|free-fall|take a beating|bottom out"
    "|hit record lows|cave in",
    "slight_verb": "dip|edge down|ease|slip|soften|inch down|tick down|edge lower|sag|cool",
    "push": "cut|cut|reduce|reduce|lower|decrease|depress|push down|drag down|slash|hurt|curb|dent|trim|scale back"
    "|hit|cut|reduce|lower|suppress|dampen|erode|shrink|knock down|pull down|bring down|diminish|weaken|squeeze"
    "|throttle|curtail|adjust down|revise down|drive down|damage|drop",
    "noun": "fall|drop|drop|decrease|decline|reduction|cut|downturn|loss|slowdown|contraction|shortfall|lull|slide"
    "|drop|decline|decrease|hit|drop-off|falloff|step down|downward shift|downswing|downside|pullback|setback"
    "|downward adjustment|level shift down|deterioration|deficit|erosion|haircut|dent|weakening|softening",
    "sharp_noun": "collapse|plunge|slump|crash|nosedive|freefall|meltdown|wipeout|drought",
    "slight_noun": "dip",
    "higher": "lower|lower|down|down|weaker|below normal|below average|smaller|quieter|less|worse|slower"
    "|under the norm|lower|down|off|softer|lighter|thinner|fewer|poorer|short|depressed|leaner|emptier|in the minus",
    "high": "low|weak|slow|quiet|poor|subdued|light|sluggish|dead|dismal|thin|soft|terrible|sparse|slack|lean"
    "|dreadful|deserted|below-average|disappointing|muted",
    "more": "fewer|fewer|less|lower|reduced|weaker|falling",
    "sign": "-|-|down |minus |↓ |-",
    "multiply": "halve",
    "times": "half|half|a third|a quarter|only half|<number>%",
    "multiple": "by half|in half|by a factor of <count>",
    "doubling": "halving",
    "gain": "lose|lose|shed|miss out on|forfeit",
    "give_us": "cost us|lose us|take away|wipe out|remove",
    "adding": "take # off|shave # off|subtract # from|cut # from|knock # off|wipe # off|slice # off|trim # from"
    "|lop # off",
    "above": "below|beneath|short of|lower than|less than|behind|down on",
    "up": "down|lower",
    "draw": "mean|result in|leave us with|lead to|translate into|bring",
    "factor": "0.<digit>|0.<digit>5",
    "beat": "miss|trail|undershoot|lag|fall short of",
    "good": "bad|terrible|a blow|bad news",
    "share": "<number>%|<number> percent|<fraction>",
    "arrive": "disappear|be lost|stay away|vanish|go elsewhere|be wiped out|fall away",
    "trend": "shrinkage|downside|decline",
}
STRENGTHS = {
    "slight": {
        "adverb": "slightly|a little|a bit|modestly|marginally|somewhat|a touch|mildly|gently",
        "adjective": "slight|small|modest|minor|mild|marginal|little",
        "much": "slightly|a little|a bit|somewhat|marginally",
    },
    "plain": {
        "adverb": "||||||||again|noticeably|gradually|steadily|moderately|further|temporarily",
        "adjective": "|||||noticeable|moderate|gradual|general|temporary|clear",
        "much": "||||noticeably|unusually",
    },
    "sharp": {
        "adverb": "sharply|sharply|dramatically|significantly|substantially|a lot|steeply|strongly|massively|heavily"
        "|considerably|drastically|markedly|hugely|rapidly|big time",
        "adjective": "sharp|big|large|huge|major|massive|steep|dramatic|significant|substantial|strong|severe",
        "much": "much|far|significantly|a lot|substantially|way|considerably|sharply|well|very much",
    },
}

# <V:rule> is a verb in the mood's tense, and <base:rule>, <ing:rule>, <ed:rule>, <en:rule> and <s:rule> are its forms.
MOODS = {
    "future": {
        "will": "will|will|will|will|will|will|will|will|should|<is> going to|<is> <expected> to|<is> <expected> to"
        "|will probably|will likely|<is> about to|<is> to|will definitely|will then|shall|will also|look set to"
        "|<is> gonna|ought to|will no doubt|will certainly|will now|will most likely|stand to|will still|will|will"
        "|will|will|will|will|will|will|will|will|will|<is> <expected> to|will surely|will almost certainly"
        "|will soon|will once again|will indeed|<is> now <expected> to|seem set to|will, we think,|will temporarily"
        "|will suddenly",
        "expected": "expected|expected|forecast|projected|set|likely|predicted|due|anticipated|poised|bound"
        "|scheduled|on track|sure|slated|estimated|certain|tipped|planned|on course|budgeted|modelled|reckoned"
        "|assumed|guaranteed|destined|widely expected|fully expected|seen|confirmed|primed|all set",
        "expect": "<we> expect|<we> expect|expect|expect|<we> anticipate|<we> forecast|we're expecting|<we> predict"
        "|<we> project|<we> are expecting|management expects|the forecast calls for|<we> foresee|I expect"
        "|we fully expect|<source> expects|<source> projects|<source> anticipates|you can expect|you should expect"
        "|we now expect|{o <party>} expects|I predict",
        "await": "<expect>|<expect>|<expect>|prepare for|plan for|brace for|we'll see|we will see|we will have"
        "|assume|there will be|there will be|get ready for|we are going to get|we should see|count on|look for"
        "|we're in for|we're looking at|there's going to be|budget for|<cause> will bring|<cause> will cause"
        "|<cause> will lead to|<cause> means|everything points to|we're heading for|<cause> should result in"
        "|anticipate|expecting|<source> has pencilled in|we have budgeted for|we're budgeting for"
        "|<source> is guiding to|plan on|allow for|factor in|bank on|be ready for|we are bracing for"
        "|we're preparing for|<source> has forecast|<source> has predicted|our model shows|advance bookings point to"
        "|we're on track for|we face|we're facing|we are set for|staff up for|please account for|<source> warns of"
        "|<source> is predicting|<cause> will trigger|<cause> is going to produce|we'll get|we reckon on"
        "|I'm seeing signs of|we're planning for|all signs point to|the outlook is for|you will see"
        "|we'll be dealing with|we will experience|build in|<source> has announced|we have confirmed"
        "|the plan assumes",
        "coming": "is expected|is expected|is coming|is forecast|is likely|is on the way|is anticipated|expected"
        "|is due|will occur|is planned|lies ahead|is predicted|will take place|is scheduled|will follow|ahead"
        "|is imminent|is on its way|is in store|is on the cards|is around the corner|is projected|has been forecast"
        "|has been announced|is confirmed|will kick in|is in the pipeline|will hit|is looming|awaits us"
        "|should be expected|is assumed|will be seen",
    },
    "denied": {
        "will": "will not|will not|won't|won't|<is> not going to|<is> not <expected> to|<is> unlikely to|should not"
        "|will never|will no longer|shouldn't|<is>n't <expected> to|will definitely not|<is> no longer <expected> to"
        "|will probably not|cannot|<is> <expected> not to|will not|won't|<is> not about to|<is> hardly going to"
        "|will not, after all,|will fail to|<is> not set to|will certainly not|<is> never going to",
        "expect": "<we> do not expect|<we> don't expect|do not expect|don't expect|nobody expects|<we> no longer expect"
        "|<we> aren't expecting|<we> don't anticipate|no one predicts|there is no reason to expect",
        "await": "<expect>|<expect>|there will not be|there won't be|we won't see|we will not have"
        "|there is no sign of|<cause> will not cause|we have ruled out|there is no chance of|<cause> won't bring"
        "|there are no plans for|<source> has ruled out|we are not planning for|do not plan for|forget about"
        "|we see no|<source> has withdrawn its forecast of|ignore the note about",
        "coming": "is not expected|is unlikely|will not happen|is not coming|has been ruled out|isn't likely|is off"
        "|is no longer expected|has been cancelled|was called off|won't take place|is cancelled|has been postponed"
        "|has been scrapped|is not on the cards|has been withdrawn|will not materialise|is not going ahead"
        "|was a mistake|has been shelved",
    },
    "unsure": {
        "will": "may|might|could|could possibly|may or may not|might perhaps|would|can|could conceivably"
        "|would have to|need to|must|tend to|can sometimes|may|might|could|may well|would ideally"
        "|have the potential to|have to|<is> at risk of starting to|<is> able to|often|sometimes|rarely",
        "expect": "<we> hope for|<we> want|<we> would like|<we> wish for|<we> would love|<we> need",
        "await": "<we> hope for|there might be|there could be|there is a small risk of|we are aiming for|imagine"
        "|we want|we are considering|we can't rule out|we discussed|our target is|we dream of|the report explains"
        "|suppose|the team is studying|they asked about|the chart shows|what would cause|how do we handle"
        "|we are proud of|there is talk of|we'd welcome|it would take|the union is demanding"
        "|the board is pushing for|we are worried about the possibility of|the worst case is|the bonus depends on"
        "|we could survive|activists are calling for|the paper analyses",
        "coming": "is possible|is conceivable|would be nice|is our goal|might happen|is hard to explain"
        "|is only a rumour|is being debated|would be a problem|is rare|is one scenario|triggers an alert"
        "|is under consideration",
    },
    "past": {
        "will": "<was> <expected> to|<was> going to|used to|did|began to|continued to|<was> supposed to|seemed to"
        "|failed to|had been <expected> to|did not|appear to have started to|managed to",
        "expect": "<we> expected|<we> had expected|<we> had forecast|<we> once predicted|<we> wrongly expected",
        "await": "there was|we saw|we had|there has been|<cause> caused|<cause> led to|we recorded|the data show"
        "|we've seen|<cause> brought|they reported|<expect>|we experienced|the study found|the region has seen"
        "|we have just had|we suffered|we enjoyed|<source> reported|<cause> resulted in|<cause> triggered"
        "|the books show|we got|we noticed|we ended the year with|<source> blamed <cause> for",
        "coming": "was recorded|occurred|was seen|took place|was reported|has ended|was expected|happened|is over"
        "|ended",
    },
}
COMMON = {
    "is": "is|are",
    "was": "was|were",
    "we": "we|we|we|they|analysts|our planners|forecasters|I|the planners|economists|officials|experts",
    "cause": "the promotion|the strike|the new campaign|the holiday|the festival|the storm|the heatwave|the launch"
    "|this|the price cut|roadworks|the new contract|a rival's opening|the closure|bad weather|the conference"
    "|the outage|that|maintenance|the new timetable|the school break|a supply shortage|the price increase"
    "|our discount|the recall|rain|the <word>|the new <word>|a <word> <word>|the <word> of the <word>|Black Friday"
    "|the match|falling prices|a TV ad|rising unemployment|the <percent> discount|higher costs|renovation"
    "|the cold snap|losing a client|the marathon|the <event>|the <event>|the <event>|the <event>|a <event>"
    "|next week's <event>|the upcoming <event>|the new <venue>|our new <word>|the loyalty scheme|the refit"
    "|the new exhibition|the move|the merger|the rebrand|the update|tighter rules|the tariff|the cold"
    "|the good weather|word of mouth|the extra shift|a new competitor|the change in opening hours|the <word> <word>"
    "|it|roadworks outside the door|the works in the street|the new car park|the new menu|the trade show"
    "|a cold front|the viral video|the ban|losing the <word> contract|opening on <weekday>s|the <event> in <place>"
    "|the <event> next door|the new <word> across the road|the closure of a rival|doubling the fleet"
    "|cutting prices by <percent>",
    "aside": "the <word> is <ing:any_verb>|<thing> <ed:any_verb> <past>|<thing> will <base:any_verb>"
    "|a <word> opens nearby|<thing> <ed:any_verb> by <percent>|the schools are closed|we are running a promotion"
    "|it will rain|the road is shut|a competitor is closing|we have no <word>|the <word> was not approved"
    "|prices will be cut by <fraction>|the <word> ended <past>|<thing> will <base:any_verb> by <percent>"
    "|people are away|the fair comes to town|a rival is closing down|a competitor opens next door|the <event> is on"
    "|our supplier cannot deliver|the students are back|the weather is turning|half of the staff are off"
    "|a cruise ship is in port|we lost a contract|we have won a big client|the line is being repaired"
    "|<thing> <is> up <percent>|the car park is being resurfaced|it is a holiday|the office next door is moving out"
    "|prices are going up",
    "any_verb": "rise|fall|drop|increase|grow|decline|change|double|slow|improve",
    "reason": "because of <cause>|due to <cause>|thanks to <cause>|owing to <cause>|as a result of <cause>"
    "|during <cause>|because <aside>|as <aside>|since <aside>|although <aside>|despite <cause>|following <cause>"
    "|with <cause>|after <cause>|according to <source>|given <cause>|on the back of <cause>|even though <aside>"
    "|for <cause>|after last <unit>'s <percent> drop|unlike last year|amid <cause>|once <cause> starts"
    "|when <cause> begins|with <thing> up <percent>|with <thing> down <percent>|in view of <cause>"
    "|in light of <cause>|on account of <cause>|while <cause> lasts|while <aside>|now that <aside>|ahead of <cause>"
    "|in the wake of <cause>|based on <source>|per <source>|judging by <word>s|after a <percent> <noun> <past>"
    "|after a slow start|having been flat for months|in response to <cause>|thanks to a <percent> discount"
    "|as <cause> takes effect|due to <cause>|because of <cause>|during the <event>|going by <word>s"
    "|according to <source>|with <number> new <word>s arriving|after a strong <month>|after a weak <month>"
    "|because <happening>|as <happening>|since <happening>|with the <venue> <away> closed"
    "|with half of the <word>s gone",
    "source": "the manager|our forecast|head office|the council|the latest plan|marketing|the <word>"
    "|yesterday's memo|finance|management|the board|the regional director|our analyst|the planning team|the owner"
    "|operations|the consultant|the boss|HQ|the CFO|the ministry|the operator|<name>|our data team|the latest report",
    "lead": "<reason>,|<reason>,|<reason>,|<reason>,|<label>:|<label>:|<label> -|<says>|<says>|<opener>,|-|*"
    "|<digit>.|<year>-0<digit>-1<digit>:|<says>|<reason>,",
    "label": "note|update|FYI|heads up|reminder|forecast|important|warning|outlook|from finance|<word> <word>"
    "|good news|bad news|notice|correction|planning note|NB|<word>|memo|urgent|reminder to all staff|re|ops update"
    "|weekly brief|alert|announcement|guidance|projection|assumption|context|PS|note to self|<date>|scenario"
    "|<thing> update|<thing> outlook",
    "says": "we think|we know that|<source> says|<source> said that|it is expected that|we are confident that"
    "|I reckon|<source> announced <past> that|please note that|it looks like|we estimate that"
    "|<source> has confirmed that|we expect that|be aware that|it is certain that|we believe|word is that"
    "|<source> warns that|our guess is that|just a heads-up that|it is our expectation that|please be advised that"
    "|we regret to announce that|we are pleased to say that|I'm told|I'm pretty sure|chances are"
    "|it has been decided that|all indications are that|<source> reckons|<source> thinks|<source> estimates that"
    "|<source> told us <past> that|our model predicts that|assume that|keep in mind that|no doubt"
    "|there is no doubt that|we now know|it's clear that|don't forget that|it is anticipated that"
    "|customers are informed that|this means|that means|looks like|we are sure",
    "opener": "however|also|as a result|therefore|unfortunately|luckily|overall|in short|as agreed|hi all|meanwhile"
    "|then|as announced on <weekday>|on balance|after all|in addition|looking ahead|just so you know|sadly"
    "|consequently|hi team|dear colleagues|hey|ok|right|folks|actually|to be clear|for planning purposes|as you know"
    "|as discussed|in other words|on top of that|by my estimate|in all likelihood|good morning|btw|realistically"
    "|all in all|as expected|this time",
    "tail": "<reason>|<reason>|<reason>|, <reason>|, <source> says|(<word> <word>)|, as planned|across the board"
    "|, sorry|, which is good news|- please plan ahead|here|overall|after all|, driven by <cause>|as well|in total"
    "|, we think|, I reckon|, apparently|, thanks|, give or take|, mark my words|, no question"
    "|, according to <source>|, whatever happens|at least|, just like last year|(confirmed)"
    "|, not the other way round|, unlike <thing>|, and we need more staff|, so be ready|, cheers|, said <name>"
    "|, <name> said|, <name> told reporters|once the <event> sets in|as the <event> gets under way"
    "|as more people <turn_up>|, give or take <digit>%|and stay there|, then return to normal|before recovering"
    "|, up from <percent> last year|if not more|for sure",
    "void": "if <aside>, <core>|<core> if <aside>|<core> only if <cause> goes ahead|unless <aside>, <core>"
    "|maybe <core>|it is unclear whether <core>|nobody knows if <core>|do you think <core>?|we hope <core>|<core>?"
    "|perhaps <core>|we wonder whether <core>|suppose <core>|in <year> they claimed that <core>"
    "|it is possible that <core>|there is a rumour that <core>|some fear that <core>"
    "|it is too early to say whether <core>|should <cause> fail, <core>|in a hypothetical scenario, <core>"
    "|ask the manager whether <core>|there is a <digit>% chance that <core>|provided <aside>, <core>"
    "|provided that <cause> is approved, <core>|<core>, assuming <cause> is approved"
    "|in the event that <aside>, <core>|in the worst case, <core>|in case <aside>, <core>"
    "|if <cause> goes ahead, <core>|<core> if we are lucky|someone asked whether <core>|who says <core>?"
    "|is it true that <core>?|I dreamt that <core>|there is a slim chance that <core>"
    "|an old memo wrongly said that <core>|if nothing is done, <core>|I wish <core>"
    "|whether <core> remains to be seen|<core> whenever <aside>",
    "deny": "it is not true that <core>|we do not think <core>|it is unlikely that <core>|we doubt that <core>"
    "|nobody believes <core>|<source> denied that <core>|the claim that <core> is false|I don't believe that <core>"
    "|rumours that <core> are wrong|there is no evidence that <core>|it is not the case that <core>|no way <core>"
    "|it's doubtful that <core>|reports that <core> are untrue|we no longer think that <core>"
    "|it is wrong to say that <core>|don't assume that <core>|there is no reason to think <core>"
    "|<source> does not believe <core>|it is a myth that <core>|I doubt <core>",
    "S": "<own>|<own>|<own>|<own>|<own>|<own>|<own>|<own>|<own>|<own>|<own>|<own>|<generic>|<foreign>|<foreign>"
    "|<own> <here>",
    "own": "{s <thing>}|{s <thing>}|{s <thing>}|{s <thing>}|{s <thing>}|the {s <thing>}|our {s <thing>}"
    "|the number of {s <thing>}|<total> {s <thing>}|{s <thing> <tally>}|{s <thing> and <thing>}|{s <thing>}"
    "|{s <thing>}|{s <thing>}|{s <thing>}|our {s <thing>}|{o <whose>}'s {s <thing>}|<my> {s <thing>}"
    "|{s demand for} our {s <product>s}",
    "total": "daily|total|overall|weekly|average|hourly|monthly|the level of|the volume of",
    "tally": "numbers|levels|volumes|figures|counts",
    "whose": "the shop|the town|our <venue>|the company|the city|this site|the <venue>|the <venue>|the firm"
    "|the group|the chain|the business",
    "here": "at {o the <venue>}|in {o our <venue>}|in {o town}|at {o this location}|in {o the city}"
    "|across {o the network}|at {o all our branches}|here|to {o the <venue>}|on {o our <venue>}|across {o the city}",
    "generic": "{s it}|{s it}|the {s series}|{s values}|the {s numbers}|{s things}|{s they}|the {s level}"
    "|{s readings}|the {s figures}|this {s metric}|the {s target}|the {s value}|{s y}|the {s count}|{s ours}"
    "|the {s quantity}|the {s time series}|the {s variable}|the {s forecast}|{s they}|the {s signal}|the {s trend}"
    "|the {s measurements}|the {s outcome}",
    "foreign": "{o <rival>}'s {s <thing>}|{o <rival>}'s {s <thing>}|{s <thing>} at {o <rival>}"
    "|{s <thing>} in {o <place>}|{o <wide>} {s <thing>}|{o <place>} {s <thing>}|{s <thing>} {o <elsewhere>}"
    "|{s <thing>} for {o <unit_name>}|{o the <word>}'s {s <thing>}|{o the <word>}'s {s <thing>}"
    "|{o <name>}'s {s <thing>}|{o their} {s <thing>}|{o <his>} {s <thing>}|{s <thing>} at {o the <venue> <away>}"
    "|{s <thing>} at {o <name>}|{s <thing>} at {o <name> and <name>}|{s <thing>} <prep> {o the <word>}"
    "|{s <thing>} <prep> {o the <name>}|{s <thing>} <prep> {o <word>s}|{s <thing>} in {o <name>}"
    "|{o the <venue> <away>}'s {s <thing>}|{o <wide>} {s <thing>}|{s <thing>} at {o <rival>}",
    "rival": "our competitor|a rival|the competition|a rival shop|another company|Tesla|Amazon|Apple|our neighbour"
    "|Walmart|the shop next door|a different store|<unit_name>|our supplier|my brother|a competing firm"
    "|the other branch|Ford|the <venue> <away>|the <venue> <away>|<name>|<name>|a competing <venue>"
    "|the other <venue>|our main competitor|a neighbouring <venue>|<name> <name>|our rivals|another <venue>"
    "|competitors",
    "unit_name": "store <digit>|store A|shop B|the <place> branch|the north region|site <number>|item <number>"
    "|the east",
    "wide": "global|national|competitor|rival|industry|worldwide|competitors'|US|UK|Chinese|European|world|German"
    "|nationwide|international|sector|foreign|regional|industry-wide|Asian|American",
    "elsewhere": "elsewhere|abroad|in other cities|in another town|worldwide|in the next town|at other shops|overseas",
    "P": "the {s <venue>}|the {s <venue>}|the {s <venue>}|our {s <venue>}|{s we}|{s <venue>}|all {s <venue>s}|{s it}"
    "|the {s <word>}|the {s <venue>}|the whole {s <venue>}|{o <rival>}'s {s <venue>}|the {s <venue>} in {o <place>}"
    "|{o <rival>}|the {o <place>} {s <venue>}|a {o nearby} {s <venue>}|the {s <venue>} {o next door}"
    "|a {o rival} {s <venue>}|the {s <venue>}|the {s <venue>}|the {s <venue>}|the {s <venue>}|the {s <venue>}|{s we}"
    "|{s we}|{s we}|the {s shop}|the {s store}|our {s doors}|the {s <venue>} {o <away>}|the {s <venue>} {o <away>}"
    "|the {s <word> <venue>}|{o their} {s <venue>}|the {s <venue>} at {o the <word>}|the {s <offer>}|the {s site}"
    "|the {s service}",
    "do": "sell|sell|rent out|ship|produce|serve|use|consume|deliver|sell|shift|make|handle|take|process|book|earn"
    "|order",
    "event": "strike|rail strike|festival|storm|heatwave|heat wave|concert|marathon|football match|conference"
    "|trade fair|public holiday|bank holiday|school holiday|snowstorm|cold spell|power cut|parade|product launch"
    "|tournament|lockdown|protest|carnival|hurricane|street party|software migration|road closure|convention|flood"
    "|supply problem|exhibition|cup final|market|blizzard|TV feature|shortage",
    "my": "my|its|your",
    "his": "his|her|their",
    "prep": "at|in|on|to|among|across|from|at|in",
    "away": "across the road|next door|opposite|down the street|round the corner|nearby|on the other side of town"
    "|up the hill|over the river|in the next village|two doors down|by the station|in <name>|we compete with"
    "|that my sister runs|across the street",
    "party": "<rival>|<rival>|the <venue>|the company",
}
VAGUE = (
    "<S> <V:verb> <adverb>|<S> <V:verb> <adverb>|<S> <V:verb> <adverb>|<S> <V:verb> <adverb>"
    "|<S> <BE> <much> <higher> <than>|<expect> <S> to <base:verb> <adverb>|<await> a <adjective> <noun> in <S>"
    "|a <adjective> <noun> in <S> <coming>|<cause> <V:push> <S> <adverb>|<S> <BE> <en:push> <adverb>"
    "|<await> <much> <more> {s <thing>} <than>|<S> <V:see> a <adjective> <noun>|<await> a <adjective> <noun>"
    "|<S> <BE> <degree> <high>|we <V:push> <S> <adverb>|<await> <degree> <high> {s <thing>}"
    "|<much> <more> {s <thing>} <coming>|<await> a <adjective> {s <thing>} <noun>|<expect> <S> to be <much> <higher>"
    "|<S> <will> <adverb> <base:verb>|{o <rival>} <V:push> its {s <thing>}|we <V:gain> {s <thing>}"
    "|<cause> <V:send> <S> <much> <up>|<S> <BE> <much> <above> <norm>"
    "|{t <whose_time>}'s {s <thing>} <BE> <much> <higher>|{o <body>} <V:push> {s <thing>} <adverb>"
    "|we <will> {s <do>} <much> <more> <than>|<S> <V:verb> <adverb>|<S> <V:verb> <adverb>|<S> <V:verb> <adverb>"
    "|{t <whose_time>} <BE> <degree> <high>|<await> a <degree> <high> {t <unit>}|{s it} <BE> <degree> <high>"
    "|<degree> <high> {s <thing>} <coming>|<cause> <V:draw> <much> <more> {s <thing>}"
    "|<much> <more> {s people} <will> <turn_up>|<cause> <BE> <good> for <S>|<S> <V:beat> <norm>"
    "|<expect> <S> to be <degree> <high>|{s we} <BE> <much> <higher> <than>|<await> <high> {s <thing>}"
    "|<S> <V:look> <degree> <high>|<await> <much> <more> {s <thing>}"
)
STRONG = (
    "<S> <V:special_verb>|<S> <V:special_verb>|<expect> <S> to <base:special_verb>|<await> a <special_noun> in <S>"
    "|a <special_noun> in <S> <coming>|<cause> <V:make> <S> <base:special_verb>|<await> a {s <thing>} <special_noun>"
    "|<S> <V:special_verb>|a <special_noun> of {s <thing>} <coming>|<await> a <special_noun>"
)
STATED = (
    "<S> <V:any> <by>|<S> <V:any> <by>|<S> <V:any> <by>|<S> <V:any> <by>|<S> <V:any> <by>"
    "|<S> <BE> <amount> <higher> <than>|<S> <BE> <amount> <higher> <than>|<S> <BE> <higher> <by>"
    "|<expect> <S> to <base:any> <by>|<S> <BE> <en:push> <by>|<await> a {n <percent>} <any_noun> in <S>"
    "|<await> a <any_noun> of <amount> in <S>|<cause> <V:push> <S> <by>|a {n <percent>} <any_noun> in <S> <coming>"
    "|<await> <amount> <more> {s <thing>} <than>|we <V:push> <S> <by>|<S> <V:see> a <any_noun> of <amount>"
    "|<S> <V:see> a {n <percent>} <any_noun>|<await> a {n <percent>} <any_noun>"
    "|<S> <will> <about> {n <base:multiply>}|<cause> <will> {n <base:multiply>} <S>|<S> <BE> {n <en:multiply>}"
    "|<expect> <S> to {n <base:multiply>}|<S> <BE> {n <times>} <usual>|<S> <V:verb> {n <multiple>}"
    "|<await> {n <times>} as many {s <thing>} <as_usual>|<await> a {n <doubling>} of <S>"
    "|<amount> <more> {s <thing>} <coming>|we <will> {s <do>} <amount> <more> <than>|<S> <V:any> <t> by <amount>"
    "|<await> a <any_noun> in <S> of <amount>|<expect> <S> to be <amount> <higher>|<S> <V:run> <amount> <higher>"
    "|<await> {n <times>} the usual {s <thing>}|<await> a {n <percent>} {s <thing>} <any_noun>"
    "|<S> <V:change> by {n <sign><number>%}|<S> <BE> <en:push> {n <multiple>}"
    "|we <V:gain> <amount> of our {s <thing>}|<cause> <V:give_us> <amount> of our {s <thing>}"
    "|<cause> <will> <adds> <S>|<S> <BE> <amount> <above> <norm>|<S> <V:run> <amount> <above> <norm>"
    "|{t <ahead>} <will> see <S> <base:any> <by>|<aside>, which <will> <base:push> <S> <by>"
    "|<cause> <will> continue, <ing:send> <S> <up> <by>|<cause> <V:send> <S> <up> <by>"
    "|{t <whose_time>}'s {s <thing>} <BE> <amount> <higher>|<S>, which <ed:any_verb> <past>, <V:any> <by>"
    "|{o <rival>} <V:push> its {s <thing>} <by>|{o <body>} <V:push> {s <thing>} <by>"
    "|<amount> <more> {s <thing>} <will> come|<S> <ed:any_verb> <past> and <will> <base:any> <by>"
    "|instead of <ing:any_verb>, <S> <V:any> <by>|<S> <V:any> by <amount>|<S> <V:any> by <amount>"
    "|<S> <V:verb> by {n <percent>}|<S> <V:verb> by {n <percent>}|<S> <V:verb> by {n <percent>}"
    "|<S> <BE> <higher> <amount>|<S> <BE> <amount> <higher>|<cause> <V:draw> <amount> <more> {s <thing>}"
    "|<amount> <more> {s people} <will> <turn_up>|people <will> {s <use>} <amount> <more> {s <product>s}"
    "|we <will> {s <do>} <amount> <more> {s <thing>}|<S> <V:beat> <norm> by <amount>"
    "|<S> <BE> {n multiplied by <factor>}|<S> <BE> {n scaled by a factor of <factor>}"
    "|<S> <BE> {n <factor> times} <usual>|<expect> <S> to come in <amount> <above> <norm>"
    "|<await> {s <thing>} <amount> <above> <norm>|<await> a {n <percent>} <any_noun> to <S>"
    "|<await> a <any_noun> of <amount>|a <any_noun> of <amount> in <S> <coming>"
    "|a <any_noun> in <S> of <amount> <coming>|a {n <percent>} {s <thing>} <any_noun> <coming>"
    "|a {n <percent>} <any_noun> <coming>|<cause> <V:make> <S> <base:any> <by>"
    "|<cause> <will> cause <S> to <base:any> <by>|<cause> <V:leave> <S> <amount> <higher>"
    "|<cause> <V:push> <S> by <amount>|<cause> <V:push> <S> {n <multiple>}|<cause> <will> <adds> <S>"
    "|<S> <V:reach> {n <share> of} <norm>|<S> <BE> {n <share> of} <norm>|<S> <V:run> at {n <share> of} <norm>"
    "|<S> <BE> <t> <amount> <higher>|<S> <t> <BE> <amount> <higher>|<S> <t> <V:any> <by>|<await> <S> <ing:verb> <by>"
    "|the <event> ({t <on>}) <V:push> <S> <by>|<S> <V:any> <by> on <word> day, {t <date>}"
    "|<S> <V:any> <by> during the <event> {t <on>}|<S> <V:any> <by> during <cause>, {t <when>}"
    "|the <event> {t <on>} <V:push> <S> <by>|{o <party>} <V:see> <amount> <more> {s <thing>}"
    "|{o <party>} <V:gain> <amount> of its {s <thing>}|<S> <V:get> <amount> <higher>"
    "|<S> <BE> <higher> by {n <fraction>}|<S> <BE> {n <times>} <usual>"
    "|{n <times>} the normal number of {s <thing>} <coming>|<S> <V:any> not by <percent> but by <amount>"
    "|<S> <will> {n <base:multiply>}|<S> <will> {n <base:multiply>}|<thing> will stay flat and <S> <V:any> <by>"
    "|{s we} <BE> <amount> <higher> <than>|<S> <will> have <en:any> <by> {t by <point>}"
    "|{t by <point>} <S> <will> have <en:any> <by>|{t <whose_time>} <V:beat> <norm> by <amount>"
    "|{t <whose_time>} <BE> <amount> <higher> <than>|<S> <BE> <en:push> <amount> by <cause>"
    "|<S> <BE> <en:push> <by> by <cause>|<amount> <more> {s <product>s} <BE> <done>|<await> <amount> <more>"
    "|<await> <amount> <trend>|<S> <V:see> <amount> <trend>|<await> <trend> of <amount> in <S>"
    "|<await> {s <thing>} <trend> of <amount>|<S> <BE> {n <times>} <usual>|<S> <BE> only {n <share> of} <norm>"
    "|<S> <V:reach> {n <share> of} <norm>|<S> <V:verb> to {n <share> of} <norm>"
    "|<cause> <V:push> <S> to {n <share> of} <norm>|{n <times>} as many {s people} <will> <turn_up>"
    "|<cause> <V:draw> {n <times>} as many {s <thing>}|<portion> <will> <arrive>"
    "|{o <party>} <V:see> {s <thing>} <base:any> <by>|we <V:see> <S> <base:any> <by>"
    "|the <any_noun> in <S> <BE> <amount>|<S> <V:any> <by>, <up> from <absolute>"
    "|<await> a level shift of {n <sign><number>%}|<await> a change of {n <sign><number>%} in <S>"
    "|<await> a {n <sign><number>%} change in <S>|<S> <BE> <higher> {n <fraction>}"
    "|{s customers} <will> <use> <amount> <more>|there <BE> <amount> <more> {s <thing>}"
)
TERSE = (
    "{s <thing>} {n <sign><number>%} <t>|{s <thing>}: {n <sign><number>%} <t>|<t>: {s <thing>} {n <sign><number>%}"
    "|{n <sign><number>%} <t>|{n <sign><number>%} {s <thing>} <t>|<S> to <base:any> <by> <t>"
    "|<S> <s:any> <by> {t <ahead>}|{n <percent>} <any_noun> in <S> {t <ahead>}|{s <thing>} <higher> <by> {t <ahead>}"
    "|<S> <is> <ing:verb> <by> {t <ahead>}|expected <any_noun> in <S>: {n <percent>}"
    "|<base:push> the {s forecast} by <amount> <t>|<S> <base:any> <by> {t <ahead>}|<S> <expected> to <base:any> <by>"
    "|{n <percent>} <more> {s <thing>} {t <ahead>}|<S> {n <s:multiply>} {t <ahead>}"
    "|we're <ing:push> <S> <by> {t <ahead>}|{s we}'ll be <amount> <higher>|{s it}'ll <base:any> <by>"
    "|we plan to <base:push> <S> <by>|<we> see <S> <ing:verb> <by> {t <ahead>}"
    "|I'd put <S> at <amount> <above> <norm> <t>|I'd put {t <whose_time>}'s {s <thing>} at <amount> <above> <norm>"
    "|<base:push> <S> by <amount> <t>|<base:push> <S> by <amount>|please <base:push> the {s forecast} by <amount>"
    "|{n multiply} the {s forecast} {n by <factor>}|{n multiply} <S> {n by <factor>} <t>|<adds> <S> <t>"
    "|{s <thing>} forecast: <higher> <amount> <t>|{s <thing>} outlook <t>: {n <sign><number>%}"
    "|expected <any_noun>: {n <percent>}|{n <percent>} {s <thing>} <any_noun> expected <t>"
    "|<happening> <t>, <ing:push> <S> <by>|<happening> <t>, which will <base:push> <S> <by>"
    "|<happening> <t> and will <base:push> <S> <by>|<happening> <t> and <S> will <base:any> <by>"
    "|<event> <t>: {s <thing>} {n <sign><number>%}|<event> <t>, expect <amount> <more> {s <thing>}"
    "|<cause> <s:push> <S> <by> {t <ahead>}|<cause> <adds> <S> {t <ahead>}"
    "|<S> <is> headed for a {n <percent>} <any_noun>|<S> <is> set for a {n <percent>} <any_noun>"
    "|<S> <is> in for a <any_noun> of <amount>|<S> seen <ing:verb> <by> <t>|<higher> <amount> {t <ahead>}"
    "|{s <thing>} {n x<factor>} <t>|{o <party>} expects its {s <thing>} to <base:any> <by>"
    "|{o <party>} says its {s <thing>} will <base:any> <by>|the forecast for <S> is a {n <percent>} <any_noun> <t>"
    "|our estimate is <amount> <more> {s <thing>} <t>|we are <ing:push> <S> {t <ahead>}"
    "|<S> <is> <higher> <by> {t <ahead>}|<S> <is> <ing:verb> {t <ahead>}|we have decided to <base:push> <S> <by> <t>"
    "|the impact on <S> will be {n <sign><number>%}|<S> will be <higher> <t>, by <amount>"
    "|<S> will <base:verb> <t>, probably by <amount>|{s <thing>} <higher> <amount> {t <ahead>} (<cause>)"
    "|<S> <is> going <up> <amount> {t <ahead>}|<S> <is> going <up> <amount>, {t <from>}"
    "|<S>: expect <amount> <trend> <t>|the outlook for <S> is <amount> <higher> <t>"
    "|<we> anticipate <S> <ing:verb> <by> <t>|<cause> means a {n <percent>} <any_noun> in <S> <t>"
    '|<cause> means <amount> <more> {s <thing>} <t>|"<S> will <base:any> <by> <t>," said <person>'
    '|<name> says: "<S> will <base:any> <by> <t>"|{t <whose_time>} looks like being <amount> <higher>'
    "|<S> {t <ahead>}: <amount> <higher>|treat <S> as <amount> <higher> <t>|assume <S> <is> <amount> <higher> <t>"
    "|assume <S> <s:any> <by> <t>"
)
ZERO = (
    "<S> <BE> <nothing>|<S> <BE> <nothing>|<S> <V:vanish> to <nothing>|<await> no {s <thing>} <at_all>"
    "|<S> <V:stop> <wholly>|<await> zero {s <thing>}|<expect> <S> to be <nothing>|<S> <BE> <halted> <wholly>"
    "|<cause> <V:halt> all {s <thing>}|<expect> <S> to <base:vanish> to <nothing>|<S> <V:come> to a <standstill>"
    "|<cause> <V:bring> <S> to <nothing>|<S> <BE> <nothing>|<S> <BE> zero|<S> <V:vanish> to zero"
    "|no {s <thing>} <BE> <made>|<S> <V:stop> <wholly>|<S> <V:reach> zero|<await> a complete halt in <S>"
    "|all {s <thing>} <BE> <halted>"
)
ZERO_TERSE = (
    "no {s <thing>} <at_all> {t <ahead>}|zero {s <thing>} <t>|{s <thing>}: <nothing> <t>"
    "|we won't {s <do>} anything <t>|there won't be any {s <thing>} <at_all> <t>|we will {s <do>} nothing <t>"
    "|no {s <thing>} will be <made> <t>|not a single {s <thing>} will be <made> <t>|nothing will be {s sold} <t>"
    "|we will not have any {s <thing>} <t>|no {s <thing>} <is> expected <t>|{s <thing>} = 0 <t>"
    "|<S> <s:stop> <wholly> {t <ahead>}|there won't be a single {s <thing>} <t>|nobody will {s <use>} <t>"
    "|no one will be able to {s <use>} anything <t>|{t <whose_time>}'s {s <thing>} will be <nothing>"
    "|we won't have any {s <thing>} <t>|we won't be able to {s <do>} <t>|no {s <venue>s} will run <t>"
    "|we cannot {s <do>} <t>|we can't {s trade} {t <ahead>}|we won't take any {s <thing>} <t>"
    "|we are not taking {s <thing>} {t <ahead>}|<S> <is> <halted> {t <ahead>}|<S> <is> <halted> {t until <point>}"
    "|no {s <thing>} will be available <t>|nobody will be able to {s <use>} a {s <product>} <t>"
    "|we will have nothing to {s sell} <t>|set <S> to zero <t>|nothing will be {s <done>} <t>"
    "|don't expect any {s <thing>} <t>|there will be no {s <thing>} <t>|there will be no {s <thing>} <t>"
    "|no {s <thing>} {t <on>}|we will be unable to {s <do>} anything <t>|<S> will not be <made> <t>"
    "|<S> will not be available <t>|<S> won't be possible <t>|we are <ing:halt> all {s <thing>} <t>"
    "|we will be out of {s <thing>} <t>|zero {s <thing>} <is> expected <t>|{s we} will be out of stock <t>"
    "|{s we} will be sold out <t>|not one {s <thing>} is expected <t>|<S> will not happen at all <t>"
    "|there will be zero {s <thing>} <t>"
)
CLOSED = (
    "<P> <BE> <shut>|<P> <BE> <shut>|<P> <BE> <shut> <purpose>|<P> <V:close> <purpose>|<await> a <closure> of <P>"
    "|we <V:close> <P>|<cause> <V:close> <P>|<P> <V:stay> <shut>|a <closure> of <P> <coming>"
    "|<await> a {s <venue>} <closure>|<P> <BE> closed|<P> <BE> closed|<P> <BE> closed|<P> <BE> closed <purpose>"
    "|<P> <BE> <shut>|<P> <V:close>|<cause> <V:force> <P> to close|<cause> <V:keep> <P> <shut>"
    "|<P> <BE> down <outage>"
)
CLOSED_TERSE = (
    "<P> <is> <shut> <t>|<P> <is> <shut> {t <ahead>} <purpose>|closed <t>|closed <purpose> <t>"
    "|{s <venue>} <shut> <t>|<P> <s:close> {t <ahead>}|<P> <is> <ing:close> <t>|<P> will not <open> <t>"
    "|<P> won't <open> <t>|{s we}'re closed <t>|{s <venue>} <closure> {t <ahead>}|planned <closure> <t>"
    "|{s we}'ll be <shut> <t>|<P> <is> not open {t <ahead>}|<P> <is> closed {t <on>}"
    "|<P> <is> closed {t <on>} <purpose>|{s we} are closed <t>|<P> stays <shut> <t>|<P> remains <shut> <t>"
    "|{s we}'re not opening <t>|<P> will not <open> <t>|<P> <is> not <ing:open> {t <ahead>}"
    "|{t <point>} is a <event> and <P> <is> <shut>|{t <point>} is a holiday, so <P> <is> <shut>"
    "|<happening> <t>, so <P> <is> closed|{s we}'re <ing:close> <t>|{s we} have to close <t>"
    "|{s we} have decided to close <t>|<P> cannot <open> {t <ahead>}|{s <venue>} closed {t <on>}|<t>: closed"
    "|<t>: {s <venue>} closed|no {s service} {t <ahead>}|{s we} are taking {t <whose_time>} off"
    "|{s we} shut <purpose> {t <ahead>}|closed for <word>, {t <day>-<day> <month>}|<P> will not be trading <t>"
    "|<P> is taking a break <t>|{s we} will be away <t>"
)
PROMOTION = (
    "<await> a <offer>|a <offer> <coming>|we <V:launch> a <offer>|we <V:launch> a <offer>|a <offer> <V:begin>"
    "|everything <BE> <on_offer>|{o <rival>} <V:launch> a <offer>|our <offer> <V:begin>|we <V:give> <percent> off"
    "|<goods> <BE> <on_offer>|<goods> <BE> <on_offer>|we <V:discount> <goods> by <percent>|we <V:launch> a <offer>"
    "|the <offer> <V:begin>|{o <rival>} <V:launch> a <offer>"
)
PROMOTION_TERSE = (
    "<offer> {t <ahead>}|a <offer> <s:begin> <t>|we are <ing:launch> a <offer> <t>|<percent> off <goods> {t <ahead>}"
    "|our <offer> <s:begin> <t>|<goods> <is> <on_offer> {t <ahead>}|we have a <offer> {t <ahead>}"
    "|there is a <offer> {t <ahead>}|a <offer> {t starts <point> and <lasts> <span>}"
    "|{o <rival>} is <ing:launch> a <offer> <t>|upcoming <offer> <t>|our <offer> <s:begin> {t <on>}"
    "|{o <rival>} has a <offer> {t <ahead>}|{o <rival>}'s <offer> <s:begin> <t>|<t>: <offer>"
    "|we've planned a <offer> <t>|a <offer> applies <t>"
)
STEADY = (
    "<S> will <stay> <flat>|<S> <is> expected to <stay> <flat>|no change in <S> is expected"
    "|<we> expect no <noun> in <S>|there will be no <noun> in <S>|<S> will not change|<S> will <recover>"
    "|<P> will <reopen>|<P> will stay open|no <noun> expected|<S> will neither rise nor fall|business as usual"
    "|<P> <s:reopen>|<S> should <recover>|<cause> will not affect <S>|<cause> will have no effect on <S>"
    "|<S> will stop <ing:verb>|no <noun> in <S> is expected|<P> will be open as usual|the {s <offer>} is cancelled"
    "|the {s <offer>} has been called off|there will be no {s <offer>}|back to normal|<S> will <stay> <flat>"
    "|the {s closure} has been <cancelled>|the {s <offer>} has been <cancelled>|<S> will continue as usual"
    "|the {s <offer>} ends|our {s <offer>} will finish|<P> will <reopen>|<P> <s:reopen>|<S> will <recover>"
    "|neither a rise nor a fall in <S> is expected|<P> <is> open as normal|<S> will be unaffected by <cause>"
    "|<S> will hold steady"
)
DETAIL = (
    "<effect> will {t <last> <span>}|<effect> {t <lasts> <span>}|<effect> {t starts <point>}"
    "|<effect> will {t begin <from>}|<effect> will {t continue until <point>}|<effect> {t ends on <weekday>}"
    "|{t <from>}|{t <for>}|<effect> applies <t>|<effect> {t starts <point> and <lasts> <span>}|{t duration: <span>}"
    "|<effect> takes effect <t>|<effect> will happen <t>|<effect> is expected to {t <last> <span>}"
    "|<effect> will {t end on <date>}|<effect> {t kicks in <on>}|<effect> is for {t <point>} only"
    "|<effect> should be felt <t>|<effect> {t runs <from> <for>}|{t start: <point>}|<effect> holds <t>|that is <t>"
)
EVENT = (
    "<happening> <t>|<happening> <t>|<happening> <t>|<t>, <happening>|<happening> {t <ahead>}"
    "|<cause> <is> {t <ahead>}|there will be a <event> <t>|a <event> <coming> <t>|the <event> will take place <t>"
    "|<event> {t <ahead>}|the <event> {t starts <point> and <lasts> <span>}|{t <point>} is a <event>"
    "|<expect> a <event> <t>|a <event> will hit the city <t>|the <event> {t runs <from> <for>}"
    "|we are hosting a <event> <t>|<cause> {t runs from <point> to <point>}|the <event> is {t <on>}"
    "|we have a <event> <t>|the <word> will be rebuilt <t>"
)
NOTHING = (
    "<S> <is> measured in <word>s|<S> usually <base:any> <on>|<S> <s:any> every <weekday>|<S> will be <handled> <t>"
    "|will <S> <base:any> <by> <t>?|why did <S> <base:any>?|<S> <base:any> when <aside>"
    "|the <meeting> on <S> will be held <t>|<person> will <chore> <t>|<person> will <chore> <t>"
    "|<person> <is> away <t>|<percent> of <S> come from <place>|<S> <is> <high>|<S> <is> <much> <higher> <than>"
    "|<total> <thing> of <place>|<P> will be <spruced> <t>|<person> will get a promotion <t>"
    "|<person> will discuss the <noun> in <S> <t>|we aim to <base:push> <S> <by>|how to <base:push> <S> <by>"
    "|if <S> <s:any> <by>, <person> will <chore>|<thing>"
    "|a report on the {n <percent>} <noun> in <S> will be published <t>|<S> will be <percent> of the total"
    "|<word> <word>|<P> will <chore> <t>|<S> will vary <t>|<S> will depend on <cause>|the <meeting> <is> <t>"
    "|<foreign_text>|<P> <is> close to the <word>|<P> will close <early> <t>|<S> always <base:any> <reason>"
    "|<S> will be important <t>|<ing:verb> <thing> <is> a concern for <place>|<S> could go up or down <t>"
    "|<S> will <base:verb> or not, who knows|the goal is to <base:push> <S> <by> <t>"
    "|<S> <is> typically <amount> <higher> in <month>|<S> will peak at some point"
    "|<person> will explain why <S> <ed:any> <by>|the <meeting> has been moved to <point>"
    "|<percent> of staff will <chore> <t>|<S> <is> <about> <absolute>"
    "|<S> <ed:any> <by>, and <person> will <chore> <t>|<S> <noun> will slow|the <noun> in <S> will end"
    "|<S> would have <en:any> <by> without <cause>|<cause> will continue|<S> will be compared with <word>s <t>"
    "|<person> will <chore>, having seen <S> <base:any> <by>|<S> will be in the news|<S> <will> <stay> <high>"
    "|<S> <will> remain <degree> <high>|<S> <will> remain <high> <reason>|<S> <will> continue to <base:verb>"
    "|<S> <will> continue <ing:verb> <reason>|<S> <will> keep <ing:verb>|the <noun> in <S> <will> continue"
    "|<S> <will> remain <higher> than last year|<S> <will> average <figure> <t>|<S> <will> <base:reach> <figure> <t>"
    "|<S> <will> be <about> <absolute> <t>|<S> <will> average <figure> <t>, <up> from <figure> <past>"
    "|<S> <will> fluctuate <t>|<S> <will> be volatile <t>|<S> <will> affect <thing> <adverb>"
    "|<S> <will> play a <adjective> role in <thing>|<S> <will> be <much> more <quality>"
    "|<S> <will> become <percent> more <quality>|<S> <will> be <percent> less <quality>"
    "|{s <people>} will <chore> <t>|{s <people>} will be asked to <chore>|{s <people>} will <act> <t>"
    "|{s <people>} will <act>|<person> will <act> <t>|no <word>s will be <harmed>|no {s <people>} will be <harmed>"
    "|<S> <is> <higher> <by>|<S> <is> <amount> <higher> <than>|<S> <is> <ing:verb>"
    "|<S> <is> <ing:verb> <adverb> <reason>|<S> <is> <higher> <by> so far this <unit>"
    "|<S> peaked <past>, <amount> <above> <norm>|we need <S> to <base:any> <by>|what if <S> <ed:any> <by>?"
    "|<greeting>|<greeting>|please <chore> <t>|there is a <number>% chance of <word> <t>"
    "|<S> <will> account for <percent> of <thing>|the <meeting> <s:close> <t>|<P> will be open late <t>"
    "|<P> will be sold to <name>|the sale of <name> will go ahead <t>|<person> will be <number> <t>"
    "|<name> said the <word> would not be <harmed>|<name> will face <name> <t>|<name> will appear in court <t>"
    "|<person> will demand a <percent> <word>|<person> will order a <word> <t>"
    "|<person> will <base:push> the <word> with <name>|<S> <is> <adjective> part of the <word>"
    "|this is a series of <total> {s <thing>} in {o <place>}|<S> follows a weekly pattern|<P> was opened in <year>"
    "|<P> has <number> employees|<S> data will be <missing> <t>|the <S> report will be <missing> <t>"
    "|the {s <thing>} dashboard will be <missing> <t>|tickets for the <word> will go on sale <t>"
    "|the <word> goes on sale <t>|the <word> will be put up for sale <t>|<name> will be promoted <t>"
    "|<name> will campaign in <place> <t>|the election campaign starts <t>"
    "|<fraction> of our <venue>s will be closed <t>|some of the <venue>s will be closed <t>"
    "|part of the <venue> will be closed <t>|{s <people>} will <behave> <percent> <longer>"
    "|{s <people>} will <behave> <percent> <longer> <t>|<S> will be <percent> <longer>"
    "|<S> will <base:verb> in importance|<S> will <base:verb> in complexity|<S> <ed:any> <by> <past>, <name> said"
    "|<S> <s:any> <by> in <high> quarter|<base:push> the <word> by half and stir|the <word> will return <t>"
    "|<S> will be split by <word>|<S> will be moved to <name> <t>|<S> will shift from <word>s to <word>s"
    "|the <noun> in <S> will be smaller than feared|<S> will be <much> harder to predict"
    "|{s <people>} will <behave> <percent> more <t>|{s <people>} will <behave> <percent> less"
)
WORDS = {
    "norm": "normal|average|the forecast|the baseline|plan|current levels|what is usual|trend|expectations|normal"
    "|the usual level|the usual figure|a typical week|their normal level|what they normally are|budget|last week"
    "|the norm",
    "send": "push|drive|send|move|nudge",
    "whose_time": "tomorrow|next week|next month|<weekday>|this week|<month>|today|this weekend",
    "body": "the government|the central bank|OPEC|<place>|the union|the airline|Congress|the European Union"
    "|the regulator",
    "use": "buy|rent|visit|order|ride|book",
    "any": "<verb>|<verb>|<verb>|<verb>|<sharp_verb>|<slight_verb>",
    "any_noun": "<noun>|<noun>|<noun>|<noun>|<sharp_noun>|<slight_noun>",
    "ahead": "tomorrow|tomorrow|next week|next month|from <point>|starting <point>|next <weekday>|in <count> <units>"
    "|for the next <count> <units>|this coming <unit>|from <point> <for>|tomorrow <for>|<for> from <point>"
    "|this weekend",
    "see": "see|show|get|experience|post|register|take",
    "run": "run|come in|end up|land|sit|stay",
    "make": "make",
    "change": "change|shift|move",
    "usual": "the usual level|what they are now|as high|the normal amount|of normal|their usual level|normal"
    "|of today's",
    "as_usual": "|as usual|as normal|as today",
    "nothing": "zero|zero|zero|0|nil|nothing|exactly zero|near zero|almost zero|practically nothing|close to zero",
    "vanish": "fall|drop|go|go down|sink|collapse|be reduced",
    "at_all": "|||at all|whatsoever",
    "stop": "stop|cease|halt|vanish|disappear|pause",
    "halt": "stop|halt|wipe out|suspend|eliminate|pause|freeze|cancel",
    "halted": "suspended|halted|stopped|paused|wiped out|non-existent|impossible|on hold",
    "wholly": "||completely|entirely|altogether",
    "standstill": "halt|standstill|complete stop",
    "come": "come|grind",
    "bring": "bring|take|cut",
    "made": "made|taken|recorded|possible|accepted|processed|sold|admitted|allowed|served|fulfilled",
    "shut": "closed|closed|closed|closed|shut|shut down|offline|out of service|unavailable|suspended|switched off"
    "|closed all day|fully closed|temporarily closed|out of action|taken offline|closed to the public|out of order"
    "|withdrawn|locked|off limits|dark|non-operational|inaccessible|idle|out of operation|shuttered|on shutdown"
    "|sealed off|powered down|on hiatus|on a break|closed for business|not trading|not operating|paused|on strike"
    "|mothballed",
    "close": "close|close|shut|shut down|close down|cease trading|close its doors|go offline|stop operating"
    "|suspend operations|halt operations|shut up shop|close for good",
    "stay": "stay|remain|be",
    "open": "open|be open|operate|be running|be trading|run|be operating|open|be open|open its doors|be in service"
    "|trade|be available",
    "purpose": "||for renovation|for maintenance|for the holiday|for repairs|for stocktaking|for a private event"
    "|for <word>",
    "closure": "closure|shutdown|full closure|total outage|complete shutdown",
    "offer": "promotion|promotion|promotion|sale|big sale|flash sale|discount campaign|promo|special offer"
    "|clearance sale|marketing campaign|<percent> discount|half-price sale|two-for-one deal|advertising campaign"
    "|<percent> off promotion|buy one get one free offer|major promotion|coupon campaign|TV campaign|price promotion"
    "|Black Friday sale|giveaway|advertising push|spring promotion|summer sale|ad campaign|email campaign"
    "|voucher scheme|loyalty promotion|marketing blitz|social media campaign|<word> promotion|3 for 2 offer",
    "launch": "run|launch|start|hold|offer|roll out|kick off",
    "begin": "start|begin|run|launch|go live|kick off",
    "give": "give|offer|take",
    "on_offer": "on sale|half price|<percent> off|discounted|on promotion|on special offer|discounted by <percent>"
    "|free",
    "goods": "everything|all items|<product>|the whole range|rides|tickets|our products|admission|entry|all <product>s",
    "flat": "flat|the same|unchanged|stable|steady|normal|as usual|constant|at the current level|about the same",
    "recover": "return to normal|go back to normal|recover|be back to normal|level off|stabilise"
    "|return to the usual level",
    "reopen": "reopen|open again|resume",
    "effect": "this|it|that|the change|the effect|the increase|the drop|the closure|the dip|the rise|the disruption",
    "last": "last|last for|go on for|persist for|hold for",
    "lasts": "lasts|lasts for|runs for|will last",
    "handled": "reported|reviewed|published|audited|recorded|discussed|counted|announced|monitored|updated|analysed"
    "|presented|checked|logged|released|tracked|exported|measured differently|handled by <person>|shown in euros",
    "spruced": "repainted|cleaned|inspected|renamed|decorated|photographed|visited by <person>|open|audited|sold",
    "meeting": "meeting|review|workshop|party|training|election|interview|webinar|deadline|audit|board meeting|<word>",
    "person": "the manager|Anna|our accountant|the mayor|the team|he|she|a colleague|the CEO|the intern|Tom|I|we"
    "|the <word>",
    "chore": "visit|give a talk|repaint the wall|send the report|order lunch|retire|drop by|raise the issue"
    "|cut the cake|pick up the keys|go up to the roof|close the meeting|double-check the figures|fall asleep"
    "|drop off the parcel|get a new logo|be on holiday|update the <word>|climb a mountain|jump on a call"
    "|change its name|hire a cleaner|work from home|move the <word>|stop by|grow tomatoes|take the <word> down"
    "|look into it|sign the <word>",
    "early": "early|at <clock>|an hour later|late|the deal|its accounts",
    "weather": "it will be sunny|it will rain|clouds are expected|a storm is coming|there is a full moon"
    "|it will be cold|it will be hot|it will be windy|snow is forecast|heavy rain is expected|it is a public holiday"
    "|it will be warmer|it will pour with rain|it will snow|fine weather is forecast|showers are likely"
    "|it will be freezing",
    "foreign_text": "das Wetter wird morgen schön|la réunion aura lieu lundi|el informe se publica mañana"
    "|lorem ipsum dolor|n/a|none|no information available|asdf qwer|<number>|see attachment|ok|todo"
    "|http://example.org/<word>|<date>",
    "turn_up": "come|visit|turn up|show up|come through the doors|shop with us|use the service|travel|sign up|attend",
    "leave": "leave",
    "reach": "reach|hit|be at|amount to|settle at|be limited to",
    "get": "get|become|turn out|finish",
    "done": "sold|produced|shipped|delivered|rented|ordered",
    "force": "force",
    "keep": "keep",
    "outage": "for maintenance|for an upgrade|all day|completely|for repairs|",
    "discount": "discount|mark down",
    "cancelled": "cancelled|called off|scrapped|dropped|withdrawn",
    "figure": "<percent>|<absolute>|<absolute>|$<digit>.<number> per <word>",
    "quality": "expensive|reliable|important|complicated|convenient|accurate|diverse|efficient|secure|visible"
    "|difficult|profitable|comfortable",
    "people": "visitors|customers|guests|passengers|users|shoppers|riders|patients|tourists|people",
    "act": "climb the tower|drop their coats at the door|rise early|go up the stairs|fall in love with the <word>"
    "|jump the queue|receive a <word>|get a free <word>|need a ticket|see the new <word>|enjoy the <word>"
    "|pick up a leaflet|go down to the cellar|grow to like it|pay by card|raise a glass|lose patience|double back"
    "|cut through the <word>|gain access to the <word>|dive into the pool|decline the offer|notice the <word>",
    "harmed": "scrapped|harmed|blamed|affected|charged|named|punished|turned away|left behind|disappointed",
    "greeting": "hi team|hello everyone|good morning|dear all|thanks|kind regards|quick update|a note from <source>"
    "|FYI|bad news|good news|please plan accordingly|let me know what you think|sorry for the short notice"
    "|one more thing|heads up",
    "happening": "there is a <event>|there's a <event>|a <event> is coming|the <event> takes place"
    "|the <event> starts|a <event> is planned|the <event> is on|a competitor opens nearby|the street is being dug up"
    "|the schools are on holiday|<weather>|<weather>|our supplier is on strike|the <word> is being repaired"
    "|a <event> hits the region|the students return|we are short of staff|the town hosts a <event>"
    "|drivers are walking out|a new <venue> opens|we launch a new <word>|the <word> goes live",
    "portion": "<amount> of our {s <thing>}|<amount> of {s <thing>}",
    "look": "look|turn|prove",
    "missing": "unavailable|late|offline|delayed|missing|incomplete|down",
    "behave": "spend|pay|stay|wait|walk|save|tip",
    "longer": "longer|longer|further|sooner",
}
SHARES = {"move": 54, "zero": 7, "closed": 11, "promotion": 5, "steady": 4, "detail": 2, "event": 3, "none": 14}
FRAMES = {
    "zero": (ZERO, ZERO_TERSE),
    "closed": (CLOSED, CLOSED_TERSE),
    "promotion": (PROMOTION, PROMOTION_TERSE),
    "steady": (STEADY,),
    "detail": (DETAIL,),
    "event": (EVENT,),
    "none": (NOTHING,),
}
"""Each kind's frames. Where there are two lists, the second takes no mood."""
_FORMS = """rise rose risen, fall fell fallen, grow grew grown, go went gone, shoot shot shot, take took taken, leap
leapt leapt, creep crept crept, get got got, build built built, drive drove driven, put put put, shrink
shrank shrunk, slide slid slid, sink sank sunk, come came come, lose lost lost, cut cut cut, hurt hurt
hurt, hit hit hit, see saw seen, run ran run, sit sat sat, make made made, grind ground ground, bring
brought brought, shut shut shut, be was been, hold held held, send sent sent, win won won, shed shed
shed, beat beat beat, cost cost cost, begin began begun, give gave given, dry dried dried, keep kept kept, leave left
left, draw drew drawn, mean meant meant, become became become, blow blew blown, break broke broken"""
_IRREGULAR = {line.split()[0]: line.split()[1:] for line in _FORMS.split(",")}
_DOUBLED = "cut dip drag drop get hit put run sag shut sit slip spur step stop top trim win"
_SLOT = re.compile(r"<(?:(\w+):)?(\w+)>")
_MARKS = {"s": "subject", "o": "owner", "n": "size", "t": "time"}


class Example(NamedTuple):
    """A clause, its kind, its strength if it has one, and its (start, stop, tag) spans if they are known."""

    text: str
    kind: str
    strength: str | None = None
    spans: list[tuple[int, int, str]] | None = None


def inflect(phrase: str, form: str) -> str:
    """A verb phrase with its first word in another form."""
    verb, space, rest = phrase.partition(" ")
    stem = verb + verb[-1] if verb in _DOUBLED.split() else verb.removesuffix("e")
    past, participle = _IRREGULAR.get(verb, [re.sub(r"(?<![aeiou])y$", "i", stem) + "ed"] * 2)
    third = verb + ("es" if verb.endswith(("o", "sh", "ch")) else "s")
    return {"base": verb, "ing": stem + "ing", "ed": past, "en": participle, "s": third}[form] + space + rest


@functools.cache
def _alternatives(rule: str) -> list[str]:
    return rule.split("|")


class Grammar:
    """Draws labelled clauses. `nouns` are words of real prose, so that the tagger meets words that no rule lists.

    `names` are any words at all, and stand for firms, people and places.
    """

    def __init__(self, seed: int, nouns: list[str], names: list[str]):
        self.rng = rng = random.Random(seed)
        self.draws = {
            "thing": lambda: subjects.phrase(rng, nouns),
            "venue": lambda: subjects.venue(rng),
            "place": lambda: rng.choice(subjects.PLACES),
            "product": lambda: rng.choice(subjects.PRODUCTS),
            "word": lambda: rng.choice(rng.choice([nouns, nouns, names])),
            "name": lambda: rng.choice(rng.choice([names, names, subjects.BRANDS])),
            "digit": lambda: rng.randint(1, 9),
            "day": lambda: rng.randint(1, 30),
            "year": lambda: rng.randint(1995, 2035),
            "number": lambda: rng.choice([5 * rng.randint(1, 10), rng.randint(1, 99)]),
        }

    def example(self) -> Example:
        rng = self.rng
        kind = rng.choices(list(SHARES), list(SHARES.values()))[0]
        direction, strength = rng.choice(["up", "down"]), rng.choice(["slight", "plain", "plain", "sharp", "sharp"])
        mood = (
            rng.choices(list(MOODS), [66, 9, 8, 17])[0] if kind in ("move", "zero", "closed", "promotion") else "future"
        )
        self.rules = TIME | SIZE | COMMON | WORDS | (UP if direction == "up" else DOWN) | STRENGTHS[strength]
        self.rules |= (
            MOODS["future"] | MOODS[mood] | {"degree": {"slight": "a bit", "plain": "", "sharp": "very"}[strength]}
        )
        self.rules |= {f"special_{part}": f"<{strength}_{part}>" for part in ("verb", "noun")}
        self.mood, terse = mood, mood == "future" and rng.random() < (0.18 if kind == "move" else 0.38)

        if kind == "move":
            stated = terse or rng.random() < 0.62
            frames = (
                TERSE
                if terse
                else STATED
                if stated
                else STRONG
                if strength != "plain" and rng.random() < 0.3
                else VAGUE
            )
            kind, graded = direction, not stated
        else:
            frames, graded = FRAMES[kind][-terse], False
        frame = rng.choice(_alternatives(frames))
        if kind == "zero" and mood == "denied" and re.search(r"\bno ", frame):
            frame = "<S> <BE> <nothing>"
        if kind == "promotion" and mood == "denied":
            frame = frame.replace("<offer>", "{s <offer>}")
        if kind != "detail":
            frame = self._dressed(frame, timed=kind != "none")
        if mood == "future" and kind not in ("none", "steady", "detail", "event") and not terse and rng.random() < 0.13:
            wrapper = rng.choice(["void", "void", "deny"])
            frame = rng.choice(_alternatives(COMMON[wrapper])).replace("<core>", frame)
            mood = "unsure" if wrapper == "void" else "denied"
        kind = {"future": kind, "denied": "steady"}.get(mood, "none")
        text, spans = _unmarked(
            self._expand(frame) + ("" if frame.endswith("?") else rng.choice(["."] * 7 + ["", "", "!"]))
        )
        return Example(text, kind, strength if graded else None, spans)

    def _dressed(self, frame: str, timed: bool) -> str:
        """The frame with a time, and words before and after it."""
        rng = self.rng
        if timed and "<t>" not in frame and "{t" not in frame and rng.random() < 0.72:
            if self.mood == "past" and rng.random() < 0.6:
                frame = rng.choice(["# <past>", "# <past>", "<past>, #"]).replace("#", frame)
            else:
                places = ["# <t>"] * 12 + ["<t>, #", "<t>, #", "<t> #", "#, <t>", "{t <from>}, # {t <for>}", "# (<t>)"]
                places += [
                    "# <reason> <t>",
                    "{t <for>}, # {t <from>}",
                    "# {t <from>} and stay there {t <for>}",
                    "<t>: #",
                ]
                frame = rng.choice(places).replace("#", frame)
        if not frame.endswith("?"):
            frame = "<lead> " * (rng.random() < 0.2) + frame + " <tail>" * (rng.random() < 0.18)
        return frame

    def _expand(self, text: str) -> str:
        return _SLOT.sub(lambda slot: self._fill(slot[1], slot[2]), text)

    def _fill(self, form: str | None, name: str) -> str:
        rng, past = self.rng, self.mood == "past" and self.rng.random() < 0.85
        if name == "BE":
            return self._expand(rng.choice(["<was>", "<was>", "has been", "have been"]) if past else "<will> be")
        if name in self.draws:
            return str(self.draws[name]())
        if name == "adds":
            return self._expand(rng.choice(_alternatives(self.rules["adding"])).replace("#", "<amount>"))
        if form == "V":
            tenses = ["<ed:#>"] * 5 + ["has <en:#>", "have <en:#>", "had <en:#>", "have been <ing:#>", "<was> <ing:#>"]
            tense = rng.choice(tenses if past else ["<will> <base:#>"] * 15 + ["<will> be <ing:#>"])
            return self._expand(tense.replace("#", name))
        phrase = self._expand(rng.choice(_alternatives(self.rules[name])))
        return inflect(phrase, form) if form else phrase


def _unmarked(marked: str) -> tuple[str, list[tuple[int, int, str]]]:
    """The plain text in lower case, and the spans that its marks covered."""
    marked = re.sub(r" (?=[,.!?:])", "", " ".join(marked.lower().split()))
    marked = re.sub(r"\ba (?=(\{. )?([aeio]|up))", "an ", marked)
    text, spans = "", []
    for index, part in enumerate(re.split(r"\{(. [^{}]*)\}", marked)):
        if index % 2:
            spans.append((len(text), len(text) + len(part) - 2, _MARKS[part[0]]))
        text += part[2:] if index % 2 else part
    return text, spans
