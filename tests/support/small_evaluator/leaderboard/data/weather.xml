<weather id="0"/>
